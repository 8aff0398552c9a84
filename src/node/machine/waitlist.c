#include "node/machine/waitlist.h"

#include "base/clock.h"
#include "core/plan/fit.h"
#include "node/machine/limits.h"

/* A ticket is dated about two years later for each user who has had less than its own. */
enum {
    RANK_SHIFT = 36,
    HIGHEST_RANK = 120
};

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

static void reserve_for(const struct tickets *tickets, const struct sample *sample,
                        struct room *room)
{
    FOR_EACH(ticket, tickets) {
        struct demand demand = waitlist_demand(ticket, sample);
        plan_place(room, &demand);
    }
}

void waitlist_read(const struct waitlist *waitlist, struct machine *machine, struct tickets *ahead,
                   struct tickets *behind)
{
    AUTO(error) ignored = {0};
    AUTO(tickets) all = {0};
    const struct ledger *host = machine_host_ledger(machine, &ignored);
    if (host)
        tickets_read(host, &all);
    struct tickets *side = ahead;
    FOR_EACH(ticket, &all) {
        if (waitlist->has_ticket && ticket->slot == waitlist->ticket_claim.slot)
            side = behind;
        else
            *LIST_ADD(side) = *ticket;
    }
}

void waitlist_begin(struct waitlist *waitlist, struct machine *machine, struct room *room)
{
    if (waitlist->has_ticket)
        ticket_renew(&waitlist->ticket_claim);
    if (waitlist->has_limit_wait)
        limit_wait_renew(&waitlist->limit_wait);
    AUTO(tickets) ahead = {0};
    waitlist->behind.count = 0;
    waitlist_read(waitlist, machine, &ahead, &waitlist->behind);
    waitlist->has_other_waiters = ahead.count || waitlist->behind.count;
    FOR_EACH(ticket, &waitlist->behind)
        room->pack |= ticket->gpus.count && !ticket->gpus.mib;
    reserve_for(&ahead, &machine->sample, room);
}

void waitlist_begin_with_host_claim(struct waitlist *waitlist, struct machine *machine,
                                    struct room *room)
{
    AUTO(tickets) ahead = {0};
    AUTO(tickets) behind = {0};
    if (waitlist->has_ticket)
        ticket_renew(&waitlist->ticket_claim);
    waitlist_read(waitlist, machine, &ahead, &behind);
    size_t kept = 0;
    FOR_EACH(ticket, &ahead)
        if (supply_fits(&room->cpus, ticket->host.count, WITH_CLAIMS) &&
            supply_fits(&room->mem_mib, ticket->host.mib, WITH_CLAIMS))
            ahead.items[kept++] = *ticket;
    ahead.count = kept;
    reserve_for(&ahead, &machine->sample, room);
}

void waitlist_reserve_behind(struct waitlist *waitlist, const struct machine *machine,
                             struct room *room)
{
    reserve_for(&waitlist->behind, &machine->sample, room);
    waitlist->behind.count = 0;
}

static bool asks_the_same(const struct ticket *a, const struct ticket *b)
{
    return amount_encode(a->gpus) == amount_encode(b->gpus) &&
           amount_encode(a->host) == amount_encode(b->host) && a->minors == b->minors &&
           a->lasts_ms == b->lasts_ms && a->since_ms == b->since_ms &&
           a->max_per_gpu == b->max_per_gpu;
}

static void drop_ticket(struct waitlist *waitlist)
{
    if (waitlist->has_ticket)
        claim_release(&waitlist->ticket_claim);
    waitlist->has_ticket = false;
}

void waitlist_wait(struct waitlist *waitlist, struct machine *machine, const struct demand *demand)
{
    if (!waitlist->has_ticket)
        waitlist->since_ms = monotonic_ms();
    int64_t rank = smaller(limits_rank(machine, uid_of_owner(demand->owner)), HIGHEST_RANK);
    struct ticket ticket = {
        .since_ms = waitlist->since_ms + (rank << RANK_SHIFT),
        .gpus = {demand->gpu_mem_mib, demand->gpus},
        .host = {demand->mem_mib, demand->cpus},
        .lasts_ms = demand->lasts_ms,
        .max_per_gpu = demand->max_per_gpu,
    };
    for (size_t i = 0; i < machine->sample.gpu_count; i++)
        if (demand->allowed & card_bit(i))
            ticket.minors |= minor_bit(&machine->sample, i);
    if (waitlist->has_ticket && asks_the_same(&ticket, &waitlist->own))
        return;
    drop_ticket(waitlist);
    AUTO(error) ignored = {0};
    const struct ledger *host = machine_host_ledger(machine, &ignored);
    waitlist->own = ticket;
    waitlist->has_ticket = host && ticket_take(host, &ticket, &waitlist->ticket_claim);
}

void waitlist_wait_at_limit(struct waitlist *waitlist, struct machine *machine)
{
    drop_ticket(waitlist);
    AUTO(error) ignored = {0};
    const struct ledger *host = machine_host_ledger(machine, &ignored);
    if (host && !waitlist->has_limit_wait)
        waitlist->has_limit_wait = limit_wait_take(host, geteuid(), &waitlist->limit_wait);
    if (waitlist->has_limit_wait)
        limit_wait_renew(&waitlist->limit_wait);
}

void waitlist_leave(struct waitlist *waitlist)
{
    drop_ticket(waitlist);
    if (waitlist->has_limit_wait)
        claim_release(&waitlist->limit_wait);
    waitlist->has_limit_wait = false;
}

void waitlist_free(struct waitlist *waitlist)
{
    waitlist_leave(waitlist);
    tickets_free(&waitlist->behind);
}
