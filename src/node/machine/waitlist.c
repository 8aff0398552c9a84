#include "node/machine/waitlist.h"

#include "base/clock.h"

/* MIG instances share their card's minor, so they take the bits from the top down. */
static uint64_t minor_bit(const struct sample *sample, size_t card)
{
    if (card >= sample->card_count)
        return UINT64_C(1) << (63 - (card - sample->card_count));
    return UINT64_C(1) << sample->gpus[card].minor % 64;
}

struct demand waitlist_demand(const struct ticket *ticket, const struct sample *sample)
{
    struct demand demand = {ticket->gpus.count,           ticket->gpus.mib,
                            ticket->host.count,           ticket->host.mib,
                            .lasts_ms = ticket->lasts_ms, .max_per_gpu = ticket->max_per_gpu};
    for (size_t i = 0; i < sample->gpu_count; i++)
        if (ticket->minors & minor_bit(sample, i))
            demand.allowed |= card_bit(i);
    return demand;
}

static void make_way(const struct tickets *tickets, const struct sample *sample, struct room *room)
{
    FOR_EACH(ticket, tickets) {
        struct demand demand = waitlist_demand(ticket, sample);
        plan_place(room, &demand);
    }
}

void waitlist_read(const struct waitlist *line, struct machine *machine, struct tickets *ahead,
                   struct tickets *behind)
{
    AUTO(error) ignored = {0};
    AUTO(tickets) all = {0};
    const struct ledger *host = machine_host_ledger(machine, &ignored);
    if (host)
        tickets_read(host, &all);
    struct tickets *side = ahead;
    FOR_EACH(ticket, &all) {
        if (line->has_place && ticket->slot == line->place.slot)
            side = behind;
        else
            *LIST_ADD(side) = *ticket;
    }
}

void waitlist_begin(struct waitlist *line, struct machine *machine, struct room *room)
{
    if (line->has_place)
        ticket_renew(&line->place);
    AUTO(tickets) ahead = {0};
    line->behind.count = 0;
    waitlist_read(line, machine, &ahead, &line->behind);
    line->has_company = ahead.count || line->behind.count;
    FOR_EACH(ticket, &line->behind)
        room->pack |= ticket->gpus.count && !ticket->gpus.mib;
    make_way(&ahead, &machine->sample, room);
}

void waitlist_yield(struct waitlist *line, const struct machine *machine, struct room *room)
{
    make_way(&line->behind, &machine->sample, room);
    line->behind.count = 0;
}

static bool asks_the_same(const struct ticket *a, const struct ticket *b)
{
    return amount_encode(a->gpus) == amount_encode(b->gpus) &&
           amount_encode(a->host) == amount_encode(b->host) && a->minors == b->minors &&
           a->lasts_ms == b->lasts_ms && a->max_per_gpu == b->max_per_gpu;
}

void waitlist_wait(struct waitlist *line, struct machine *machine, const struct demand *demand)
{
    struct ticket ticket = {
        .since_ms = line->has_place ? line->own.since_ms : monotonic_ms(),
        .gpus = {demand->gpu_mem_mib, demand->gpus},
        .host = {demand->mem_mib, demand->cpus},
        .lasts_ms = demand->lasts_ms,
        .max_per_gpu = demand->max_per_gpu,
    };
    for (size_t i = 0; i < machine->sample.gpu_count; i++)
        if (demand->allowed & card_bit(i))
            ticket.minors |= minor_bit(&machine->sample, i);
    if (line->has_place && asks_the_same(&ticket, &line->own))
        return;
    waitlist_leave(line);
    AUTO(error) ignored = {0};
    const struct ledger *host = machine_host_ledger(machine, &ignored);
    line->own = ticket;
    line->has_place = host && ticket_take(host, &ticket, &line->place);
}

void waitlist_leave(struct waitlist *line)
{
    if (line->has_place)
        claim_release(&line->place);
    line->has_place = false;
}

void waitlist_free(struct waitlist *line)
{
    waitlist_leave(line);
    tickets_free(&line->behind);
}
