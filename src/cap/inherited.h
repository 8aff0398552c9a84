/* What this process was started with. A program can clear its environment, or write over it to set
 * its title, so the library keeps its own copy. */
#pragma once

#include <stdbool.h>

#include "cap/loader.h"

struct inherited {
    const char *lots;            /* GPULOT_LOT; NULL outside a job */
    const char *record;          /* GPULOT_RECORD, or NULL */
    const char *visible_devices; /* CUDA_VISIBLE_DEVICES, or NULL */
};

/* Returns the saved values. It neither allocates nor locks. */
const struct inherited *inherited(void);

/* Whether the library should keep this process's children in the job and show it the job's view of
 * NVML. False outside a job, and after gpulot_cap_bypass(true). */
bool is_job_process(void);

/* For gpulot itself, which finds it with dlsym: it needs NVML's true figures, and builds the
 * environments of the processes that it starts. Allocations are counted either way. */
EXPORTED void gpulot_cap_bypass(bool bypass);
