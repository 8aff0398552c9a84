/* Suspending and resuming, as the daemon sees them. It bids and the keeper does; both write only to
 * the attempt's record, from which all of this can be had again. The store's `suspended` follows.
 */
#pragma once

#include "queue/daemon/queue.h"

/* Call the first for a new attempt, and the second for one that is adopted. */
void pause_init(struct queue *queue, struct attempt *attempt, const struct launch *launch);
/* False, with errno, if a shortage kept it from reading the record. */
bool pause_recover(struct queue *queue, struct attempt *attempt);
/* Reads what the keepers have done about their requests, for those that are due to be checked. */
void pauses_check(struct queue *queue);
/* Returns when pauses_check() next has something to do. */
int64_t pauses_deadline(const struct attempts *attempts);

/* Completes `bidding` with its number and the host's limits. */
bool pause_bid(struct queue *queue, struct attempt *attempt,
               struct suspend_request *suspend_request, struct error *err);

/* Whether its keeper has an order to deal with, or the sample is from before it did. */
static inline bool pause_is_changing(const struct pause *pause)
{
    return pause->number != pause->obeyed || pause->left_us;
}

/* Whether it is suspended and waits for nothing but room. */
static inline bool pause_wants_room(const struct attempt *attempt)
{
    const struct pause *pause = &attempt->pause;
    return attempt->phase != CONCLUDED && pause->phase == SUSPENSION_AWAY &&
           pause->wish != WISH_SUSPEND && !pause_is_changing(pause);
}

/* What it needs in order to come back. */
struct demand pause_demand(const struct queue *queue, const struct attempt *attempt);
/* Fills in what a view says of this. Its outcome is the record's. */
void pause_describe(const struct queue *queue, const struct attempt *attempt,
                    struct job_view *view);

/* For ASK_SUSPEND and ASK_RESUME. */
bool pause_applies(const struct queue *queue, enum verb verb, const struct job *job);
bool pause_change(struct queue *queue, enum verb verb, const struct job *job, struct error *err);
