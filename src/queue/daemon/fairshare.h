/* Fair shares and limits among the users of the system daemon. A personal daemon has one owner and
 * no limits. */
#pragma once

#include "core/plan/pass.h"
#include "queue/daemon/queue.h"

enum {
    /* A running job counts as if it had run this much longer, so users take turns within a pass. */
    FAIRSHARE_LOOKAHEAD_MS = 60000
};

/* Adds each user who has a job that is ready, with that user's usage in GPU-milliseconds. The usage
 * includes the jobs that are running. */
void fairshare_list_users(struct queue *queue, struct pass_users *users);
/* Returns the usage of holding `demand` for `ms`. */
double fairshare_cost(const struct queue *queue, const struct demand *demand, int64_t ms);
/* Adds an attempt that has ended to its owner's usage. */
void fairshare_charge(struct queue *queue, const struct attempt *attempt, int64_t ended_ms);

/* Returns the name of the setting that keeps the lane's next job from starting now, or NULL. */
const char *fairshare_limit_reached(const struct queue *queue, const struct lane *lane);
/* Whether one job of this lane, by itself, is within max_gpus. If not, `err` says so. */
bool fairshare_admit(const struct queue *queue, const struct lane *lane, struct error *err);
