/* Tickets: the entries of the machine's waitlist. A ticket says what its holder needs and since
 * when, so that every planner can leave room for older ones. A ticket expires unless it is renewed,
 * so a stopped process blocks nobody. */
#pragma once

#include "node/ledger/ledger.h"

struct ticket {
    int64_t slot;
    int64_t since_ms; /* on the monotonic clock */
    struct amount gpus, host;
    uint64_t minors;  /* a bit for each acceptable GPU, by minor number, which all users agree on */
    int64_t lasts_ms; /* how long it will hold its lot at most; 0 if there is no limit */
    int64_t max_per_gpu;
};

struct tickets {
    LIST(struct ticket);
};
DEFINE_LIST_FREE(tickets);

/* Publishes the ticket. False if the waitlist is full; the caller should try again later. */
bool ticket_take(const struct ledger *ledger, const struct ticket *ticket, struct claim *held);
/* Keeps the ticket valid for another three seconds. */
void ticket_renew(const struct claim *held);

/* Adds the tickets that have not expired, oldest first. */
void tickets_read(const struct ledger *ledger, struct tickets *tickets);

/* Publishes that a command of this user waits because the user is at a limit. That reserves no
 * room. It only tells the user's queues not to take what the user may have next. */
bool limit_wait_take(const struct ledger *ledger, int64_t uid, struct claim *held);
/* Such a wait expires as a ticket does. */
void limit_wait_renew(const struct claim *held);
/* Replaces `uids` with a cell for each wait that has not expired. Its value is the uid. */
void limit_waits_read(const struct ledger *ledger, struct cells *uids);
