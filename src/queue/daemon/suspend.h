/* The daemon's side of suspending and resuming. The daemon requests it, and the keeper performs it.
 * Both write only to the attempt's record, so a new daemon can read all of this from there. The
 * job's state in the store is updated afterwards. */
#pragma once

#include "node/keeper/launch.h"
#include "queue/daemon/queue.h"

/* Sets up `suspend` for a new attempt. */
void suspend_state_init(struct queue *queue, struct attempt *attempt, const struct launch *launch);
/* Reads `suspend` from the record of an adopted attempt. Returns false, with errno, if it lacks the
 * memory or descriptors to do so. */
bool suspend_state_recover(struct queue *queue, struct attempt *attempt);
/* Reads what the keepers have done about their requests, for those that are due to be checked. */
void suspends_check(struct queue *queue);
/* Returns when suspends_check() next has something to do. */
int64_t suspends_deadline(const struct attempts *attempts);

/* Writes the request to the attempt's record, after filling in its number and the host's limits.
 * suspends_check() then signals the keeper. */
bool suspend_send_request(struct queue *queue, struct attempt *attempt,
                          struct suspend_request *suspend_request, struct error *err);

/* Whether its keeper has yet to carry out a request, or the GPUs have not been sampled since. */
static inline bool suspend_is_changing(const struct suspend_state *suspend)
{
    return suspend->number != suspend->last_handled || suspend->left_us;
}

/* Whether it is suspended and waits for nothing but room. */
static inline bool is_ready_to_resume(const struct attempt *attempt)
{
    const struct suspend_state *suspend = &attempt->suspend;
    return attempt->phase != CONCLUDED && suspend->phase == SUSPENSION_AWAY &&
           suspend->action != ACTION_SUSPEND && !suspend_is_changing(suspend);
}

/* Returns what a suspended job needs in order to resume. */
struct demand resume_demand(const struct queue *queue, const struct attempt *attempt);
/* Sets the view's `is_changing`, and its `reason` if it has none. Its outcome must already have
 * been read from the record. */
void suspend_describe(const struct queue *queue, const struct attempt *attempt,
                      struct job_view *view);

/* Whether ASK_SUSPEND or ASK_RESUME can be applied to the job. */
bool suspend_verb_applies(const struct queue *queue, enum verb verb, const struct job *job);
/* Applies it. The job must be one for which suspend_verb_applies() holds. */
bool suspend_apply_verb(struct queue *queue, enum verb verb, const struct job *job,
                        struct error *err);
