/* Suspending and resuming, as the daemon sees them. It bids and the keeper does; both write only to
 * the attempt's record, from which all of this can be had again. The store's `suspended` follows.
 */
#pragma once

#include "queue/daemon/queue.h"

/* Call the first for a new attempt, and the second for one that is adopted. */
void suspend_state_init(struct queue *queue, struct attempt *attempt, const struct launch *launch);
/* False, with errno, if a shortage kept it from reading the record. */
bool suspend_state_recover(struct queue *queue, struct attempt *attempt);
/* Reads what the keepers have done about their requests, for those that are due to be checked. */
void suspends_check(struct queue *queue);
/* Returns when suspends_check() next has something to do. */
int64_t suspends_deadline(const struct attempts *attempts);

/* Completes `bidding` with its number and the host's limits. */
bool suspend_send_request(struct queue *queue, struct attempt *attempt,
                          struct suspend_request *suspend_request, struct error *err);

/* Whether its keeper has an order to deal with, or the sample is from before it did. */
static inline bool suspend_is_changing(const struct suspend_state *suspend)
{
    return suspend->number != suspend->obeyed || suspend->left_us;
}

/* Whether it is suspended and waits for nothing but room. */
static inline bool is_ready_to_resume(const struct attempt *attempt)
{
    const struct suspend_state *suspend = &attempt->suspend;
    return attempt->phase != CONCLUDED && suspend->phase == SUSPENSION_AWAY &&
           suspend->wish != WISH_SUSPEND && !suspend_is_changing(suspend);
}

/* What it needs in order to come back. */
struct demand resume_demand(const struct queue *queue, const struct attempt *attempt);
/* Fills in what a view says of this. Its outcome is the record's. */
void suspend_describe(const struct queue *queue, const struct attempt *attempt,
                      struct job_view *view);

/* For ASK_SUSPEND and ASK_RESUME. */
bool suspend_verb_applies(const struct queue *queue, enum verb verb, const struct job *job);
bool suspend_apply_verb(struct queue *queue, enum verb verb, const struct job *job,
                        struct error *err);
