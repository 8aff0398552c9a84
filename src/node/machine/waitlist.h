/* The waitlist keeps the gpulot processes on a machine in first-come order. Each holds one ticket,
 * for the first of its jobs that does not fit, and plans as if those with older tickets went
 * first. Under the system daemon, the tickets of users who have had less all count as older. */
#pragma once

#include "node/ledger/ticket.h"
#include "node/machine/machine.h"

/* One process's state. Zeroed, it holds no ticket. */
struct waitlist {
    bool has_ticket;
    struct claim ticket_claim;
    struct ticket own;
    int64_t since_ms; /* when it began to wait */
    bool has_limit_wait;
    struct claim limit_wait;
    struct tickets behind;  /* as of waitlist_begin() */
    bool has_other_waiters; /* also as of waitlist_begin() */
};

/* Adds the other processes' tickets to `ahead` and `behind`. If we have none, all are ahead. */
void waitlist_read(const struct waitlist *waitlist, struct machine *machine, struct tickets *ahead,
                   struct tickets *behind);
struct demand waitlist_demand(const struct ticket *ticket, const struct sample *sample);

/* Reserves in `room` what the tickets ahead of ours need. Also renews our ticket, which expires
 * unless this is called about once a second. */
void waitlist_begin(struct waitlist *waitlist, struct machine *machine, struct room *room);
/* The same for a job that holds CPUs and host memory while it waits. It passes over the tickets
 * that lack those, since they may be waiting for this job to end. */
void waitlist_begin_with_host_claim(struct waitlist *waitlist, struct machine *machine,
                                    struct room *room);
/* Reserves what the tickets behind ours need. Call it once our first job has been planned. */
void waitlist_reserve_behind(struct waitlist *waitlist, const struct machine *machine,
                             struct room *room);

/* Takes a ticket for `demand`. If we have one already, it keeps its age. */
void waitlist_wait(struct waitlist *waitlist, struct machine *machine, const struct demand *demand);
/* Gives up our ticket, so that nothing is reserved for a job whose user is at a limit. Until
 * waitlist_leave(), that user's queues start no job. Call it about once a second. */
void waitlist_wait_at_limit(struct waitlist *waitlist, struct machine *machine);
void waitlist_leave(struct waitlist *waitlist);
void waitlist_free(struct waitlist *waitlist);
