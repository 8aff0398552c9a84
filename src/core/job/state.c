#include "core/job/state.h"

const char *job_state_name(int64_t state)
{
    static const char *const names[JOB_STATE_COUNT] = {
        [JOB_PENDING] = "pending",     [JOB_HELD] = "held",       [JOB_RUNNING] = "running",
        [JOB_SUSPENDED] = "suspended", [JOB_DONE] = "done",       [JOB_FAILED] = "failed",
        [JOB_CANCELLED] = "cancelled", [JOB_TIMEOUT] = "timeout", [JOB_OVER_MEMORY] = "over-memory",
        [JOB_LOST] = "lost",
    };
    return state >= 0 && state < JOB_STATE_COUNT ? names[state] : "unknown";
}
