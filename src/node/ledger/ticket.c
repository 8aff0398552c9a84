#include "node/ledger/ticket.h"

#include "base/clock.h"

/* Every waiting process reads every ticket, so their number is kept small. */
enum {
    MOST_TICKETS = 64,
    EXPIRY_MS = 3000
};

bool ticket_take(const struct ledger *ledger, const struct ticket *ticket, struct claim *held)
{
    AUTO(error) ignored = {0};
    if (ledger_take_slot(ledger, TICKET_SINCE, MOST_TICKETS, ticket->since_ms, held, &ignored) !=
        CLAIM_MADE)
        return false;
    int fd = (int)held->fd;
    cell_write(fd, TICKET_GPUS, held->slot, amount_encode(ticket->gpus));
    cell_write(fd, TICKET_HOST, held->slot, amount_encode(ticket->host));
    cell_write(fd, TICKET_LOW_MINORS, held->slot, (int64_t)(ticket->minors & UINT32_MAX));
    cell_write(fd, TICKET_HIGH_MINORS, held->slot, (int64_t)(ticket->minors >> 32));
    cell_write(fd, TICKET_LASTS, held->slot, ticket->lasts_ms);
    if (ticket->max_per_gpu)
        cell_write(fd, TICKET_MAX_PER_GPU, held->slot, ticket->max_per_gpu);
    ticket_renew(held); /* last: it makes the ticket valid */
    return true;
}

void ticket_renew(const struct claim *held)
{
    cell_write((int)held->fd, TICKET_RENEWED, held->slot, monotonic_ms());
}

static int oldest_first(const void *a, const void *b)
{
    const struct ticket *x = a, *y = b;
    return x->since_ms != y->since_ms ? three_way(x->since_ms, y->since_ms)
                                      : three_way(x->slot, y->slot);
}

static bool has_expired(const struct cell *renewal)
{
    return llabs(monotonic_ms() - renewal->value) > EXPIRY_MS;
}

void tickets_read(const struct ledger *ledger, struct tickets *tickets)
{
    AUTO(cells) renewals = {0};
    column_read(ledger->fd, TICKET_RENEWED, &renewals);
    FOR_EACH(renewal, &renewals) {
        if (has_expired(renewal))
            continue;
        int64_t value[TICKET_RENEWED];
        bool complete = true;
        for (enum column column = TICKET_SINCE; column < TICKET_RENEWED; column++) {
            value[column] = cell_read(ledger->fd, column, renewal->slot);
            complete = complete && value[column] >= 0;
        }
        if (complete)
            *LIST_ADD(tickets) = (struct ticket){
                .slot = renewal->slot,
                .since_ms = value[TICKET_SINCE],
                .gpus = amount_decode(value[TICKET_GPUS]),
                .host = amount_decode(value[TICKET_HOST]),
                .minors =
                    (uint64_t)value[TICKET_HIGH_MINORS] << 32 | (uint64_t)value[TICKET_LOW_MINORS],
                .lasts_ms = larger(cell_read(ledger->fd, TICKET_LASTS, renewal->slot), 0),
                .max_per_gpu = larger(cell_read(ledger->fd, TICKET_MAX_PER_GPU, renewal->slot), 0),
            };
    }
    if (tickets->count)
        qsort(tickets->items, tickets->count, sizeof *tickets->items, oldest_first);
}

bool limit_wait_take(const struct ledger *ledger, int64_t uid, struct claim *held)
{
    AUTO(error) ignored = {0};
    return ledger_take_slot(ledger, LIMIT_WAIT_UID, MOST_TICKETS, uid, held, &ignored) ==
           CLAIM_MADE;
}

void limit_wait_renew(const struct claim *held)
{
    cell_write((int)held->fd, LIMIT_WAIT_RENEWED, held->slot, monotonic_ms());
}

void limit_waits_read(const struct ledger *ledger, struct cells *uids)
{
    AUTO(cells) renewals = {0};
    uids->count = 0;
    column_read(ledger->fd, LIMIT_WAIT_RENEWED, &renewals);
    FOR_EACH(renewal, &renewals)
        if (!has_expired(renewal))
            *LIST_ADD(uids) =
                (struct cell){renewal->slot, cell_read(ledger->fd, LIMIT_WAIT_UID, renewal->slot)};
}
