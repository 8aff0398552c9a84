/* When the waiting jobs will start if every job runs to its time limit. It replays the front of the
 * queue, only when somebody asks, and with a bound on the work. */
#pragma once

#include "core/plan/replay.h"
#include "queue/daemon/schedule.h"

struct estimates {
    bool made;
    int64_t boot_ms;      /* since 1970: where the monotonic clock begins */
    struct replay replay; /* with its jobs in the order of their ids */
};

/* Returns when the job will start, in milliseconds since 1970, or 0 if that cannot be known. The
 * first call works out all estimates, and later calls use them until estimates_free(). */
int64_t estimate_start_ms(struct estimates *estimates, const struct queue_scheduler *scheduler,
                          int64_t job);
/* Forgets the estimates. The struct may be used again. */
void estimates_free(struct estimates *estimates);
