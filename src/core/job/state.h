/* The states of a job. Their numbers are in the store, and never change. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum job_state {
    JOB_PENDING = 0,
    JOB_HELD = 1,
    JOB_RUNNING = 2,
    JOB_SUSPENDED = 3,
    JOB_DONE = 4, /* from here on, a job has finished */
    JOB_FAILED = 5,
    JOB_CANCELLED = 6,
    JOB_TIMEOUT = 7,
    JOB_OVER_MEMORY = 8,
    JOB_LOST = 9,
    JOB_STATE_COUNT
};

const char *job_state_name(int64_t state);

/* Whether the job has processes, or is about to have them. */
static inline bool job_is_under_way(int64_t state)
{
    return state == JOB_RUNNING || state == JOB_SUSPENDED;
}

static inline bool job_has_finished(int64_t state)
{
    return state >= JOB_DONE;
}
