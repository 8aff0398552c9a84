/* What this process holds on each device, and whether its lots have room for more.
 *
 * An allocation is reserved, then made by the driver with no lock held, then settled. */
#pragma once

#include "cap/account.h"

/* False if a lot has no room, which is then noted for `gpulot show`. An automatic lot grows
 * instead, and these wait for as long as that takes. */
bool budget_reserve(CUdevice device, int64_t bytes, struct reservation *reservation);
bool budget_reserve_context(CUdevice device, struct reservation *reservation);
/* Whether so much would fit as the count stands. Reserves nothing. */
bool budget_has_room(CUdevice device, int64_t bytes);
/* For what can be measured only once it is made: false, and noted, if the job is past a lot. */
bool budget_verify(CUdevice device);
/* account_note_change(), a new measurement, and then budget_verify(). */
bool budget_measure_and_verify(CUdevice device);
/* Call it once a reservation is settled. If the driver itself was out of memory, this tells the
 * keeper, and waits briefly for it to see who has the card's memory. */
void budget_report_denial(const struct reservation *reservation, CUresult result);

/* `size` times `count`, held to a number that no card reaches and that sums cannot overflow. */
static inline int64_t bounded_product(uint64_t size, uint64_t count)
{
    const uint64_t most = UINT64_C(1) << 50;
    uint64_t product;
    return (int64_t)(__builtin_mul_overflow(size, count, &product) || product > most ? most
                                                                                     : product);
}

static inline int64_t round_up(int64_t bytes, int64_t unit)
{
    return (bytes + unit - 1) / unit * unit;
}

/* The driver gives a large allocation pages of its own, and packs small ones into shared pages. */
static inline int64_t as_allocated(int64_t bytes)
{
    return round_up(bytes, bytes > COUNT_MIB ? 2 * COUNT_MIB : 512);
}
