/* Taking turns with the other gpulot processes on the machine. Each has one place in the line, for
 * the first of its jobs that does not fit, and plans as if those ahead of it went first. */
#pragma once

#include "node/ledger/ticket.h"
#include "node/machine/machine.h"

/* Zeroed, it has no place. */
struct waitlist {
    bool has_ticket;
    struct claim ticket_claim;
    struct ticket own;
    struct tickets behind;  /* as of waitlist_begin() */
    bool has_other_waiters; /* likewise */
};

/* The places of the other waiters. All are ahead of us if we have none. */
void waitlist_read(const struct waitlist *waitlist, struct machine *machine, struct tickets *ahead,
                   struct tickets *behind);
struct demand waitlist_demand(const struct ticket *ticket, const struct sample *sample);

/* Sets aside in `room` what the waiters ahead of us need: all of them, if we have no place.
 * Renews our place, which lapses unless this is called about once a second. */
void waitlist_begin(struct waitlist *waitlist, struct machine *machine, struct room *room);
/* Does the same for those behind us, once our first job has had its turn. */
void waitlist_reserve_behind(struct waitlist *waitlist, const struct machine *machine,
                             struct room *room);

/* Takes a place for `demand`, or keeps ours. */
void waitlist_wait(struct waitlist *waitlist, struct machine *machine, const struct demand *demand);
void waitlist_leave(struct waitlist *waitlist);
void waitlist_free(struct waitlist *waitlist);
