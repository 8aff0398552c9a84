/* Places in the line of waiters. A ticket says what its holder needs and since when, so that every
 * planner on the machine can leave room for older ones. It lapses unless it is renewed, so a
 * stopped waiter holds nobody up. */
#pragma once

#include "node/ledger/ledger.h"

struct ticket {
    int64_t slot;
    int64_t since_ms; /* on the monotonic clock */
    struct amount gpus, host;
    uint64_t minors;  /* the GPUs that will do; a minor number is the same for all users */
    int64_t lasts_ms; /* how long it will hold its lot at most; 0 if there is no limit */
    int64_t max_per_gpu;
};

struct tickets {
    LIST(struct ticket);
};

/* False if the line is full: the caller then waits without a place, and tries again. */
bool ticket_take(const struct ledger *ledger, const struct ticket *ticket, struct claim *held);
void ticket_renew(const struct claim *held);

/* The tickets that have not lapsed, oldest first. */
void tickets_read(const struct ledger *ledger, struct tickets *tickets);
void tickets_free(struct tickets *tickets);
