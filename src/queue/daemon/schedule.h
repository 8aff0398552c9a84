/* Decides when to run the scheduling pass (core/plan/pass.h), and runs it on the lanes in the
 * store. */
#pragma once

#include "core/plan/pass.h"
#include "node/machine/waitlist.h"
#include "queue/daemon/auto_sizes.h"
#include "queue/daemon/executor.h"
#include "queue/daemon/lane_blocks.h"

struct queue_scheduler {
    struct queue *queue;
    struct card_health *health;
    struct executor *executor;
    /* The caller sets those three, and zeroes the rest. */
    struct waitlist waitlist;     /* our place among the machine's waiters */
    struct stalled_lanes stalled; /* as of the last pass */
    struct lane_blocks lane_blocks;
    struct size_watcher sizes;
    int64_t due_ms, sweep_due_ms;
    int64_t unsampled_since_ms; /* since when the driver has owed us a sample, or 0 */
};

/* Runs a pass if one is due. The jobs that it chooses are prepared with the executor. */
void schedule_if_due(struct queue_scheduler *scheduler);
/* Returns when the next pass is due. */
static inline int64_t scheduler_deadline(const struct queue_scheduler *scheduler)
{
    return scheduler->queue->needs_pass ? 0 : scheduler->due_ms;
}
/* Whether its user's limits keep the lane's jobs from starting now. */
bool schedule_is_at_limit(const struct queue_scheduler *scheduler, const struct lane *lane);
/* Returns why a ready job of the lane, with this time limit, is waiting. The caller frees it. */
char *schedule_reason(const struct queue_scheduler *scheduler, const struct lane *lane,
                      int64_t time_seconds);
/* What kept the lane's first job from starting in the last pass; EARLIER_JOB if it was not tried.
 */
enum obstacle schedule_obstacle(const struct queue_scheduler *scheduler, const struct lane *lane);
void scheduler_free(struct queue_scheduler *scheduler);
