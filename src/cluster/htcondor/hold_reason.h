/* Decides whether a finished job should be put on hold, and what to tell its owner. */
#pragma once

#include "cluster/htcondor/report.h"
#include "node/keeper/launch.h"

struct hold_reason {
    enum hold_code code;
    char *message; /* NULL if there is nothing to say */
};

/* `checkpoint_code` is the exit code with which the job asks to be started again, or -1. */
struct hold_reason hold_reason_of_outcome(const struct outcome *outcome, int64_t gpu_mem_mib,
                                          int64_t checkpoint_code);
/* The hold for a job that could not be started. */
struct hold_reason hold_reason_of_fault(const char *cause);
void hold_reason_free(struct hold_reason *hold);
