/* Fair shares and limits among the users of the system daemon. A personal daemon has one owner, who
 * is bound by the system daemon's limits if there is one. */
#pragma once

#include "core/plan/pass.h"
#include "queue/daemon/queue.h"

enum {
    /* A running job counts as if it had run this much longer, so users take turns within a pass. */
    FAIRSHARE_LOOKAHEAD_MS = 60000
};

/* Adds each user who has a job that is ready, with that user's usage in GPU-milliseconds. The usage
 * includes the jobs that are running, and claims made outside the queue. */
void fairshare_list_users(struct queue *queue, struct pass_users *users);
/* Returns the usage of holding `demand` for `ms`. */
double fairshare_cost(const struct queue *queue, const struct demand *demand, int64_t ms);
double fairshare_cost_of_holding(const struct queue *queue, struct holding holding, int64_t ms);
/* Adds to the user's stored usage. */
void fairshare_add_use(struct queue *queue, int64_t owner, double cost);
/* Adds each user who has any usage, with 1 for the least and so on. */
void fairshare_rank_users(struct queue *queue, struct user_values *ranks);
/* Adds an attempt that has ended to its owner's usage. */
void fairshare_charge(struct queue *queue, const struct attempt *attempt, int64_t ended_ms);

/* Reads the limits, and what all users hold. The rest of this file goes by that. */
void fairshare_read_holdings(struct queue *queue);
/* Counts a job that has started since. */
void fairshare_note_start(struct queue *queue, const struct demand *demand);
/* Returns the name of the setting that keeps a job from starting now, or NULL. */
const char *fairshare_limit_reached(const struct queue *queue, const struct demand *demand);
/* The same for adding `more_mib` to a running job's lot on each of its GPUs. It counts that as held
 * until the holdings are read again. */
const char *fairshare_take_growth(struct queue *queue, int64_t owner, int64_t gpus,
                                  int64_t more_mib);
/* The same for resuming a suspended job. */
bool fairshare_may_resume(const struct queue *queue, const struct demand *demand);
/* Whether a `run` or `pick` of this user's is waiting at a limit. It goes before the queue. */
bool fairshare_has_limit_wait(const struct queue *queue, int64_t owner);
