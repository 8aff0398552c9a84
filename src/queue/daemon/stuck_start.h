/* A keeper that hangs while it starts its job, as on an NFS mount whose server is down, cannot act
 * on SIGTERM. Such a wait ends only for SIGKILL, and behind another such wait not even for that. */
#pragma once

#include "base/process.h"
#include "core/job/outcome.h"

/* Initialise with zeros. */
struct stuck_start {
    enum {
        STUCK_UNSUSPECTED,
        STUCK_SUSPECTED, /* its keeper has been told to end the job */
        STUCK_KILLED,
        STUCK_ABANDONED, /* what has not died yet will, before it runs any more code */
    } phase;
    int64_t due_ms; /* for the next phase, or 0 */
    struct process keeper;
};

/* Call it when the keeper has been told to end the job. */
void stuck_start_suspect(struct stuck_start *stuck, const struct process *keeper);
/* If the job has still not started some seconds later, this kills the keeper and its children. */
void stuck_start_check(struct stuck_start *stuck, const char *record_path);
/* Completes the outcome of an attempt whose keeper was killed for that. */
void stuck_start_conclude(const struct stuck_start *stuck, struct outcome *outcome);
