/* Shares a job's CPUs and GPUs among its steps. Each CPU and GPU is one byte of a per-job file,
 * which a step locks, so the kernel releases it however srun ends. The file's length is the number
 * of steps so far. */
#pragma once

#include "compat/commands/step.h"

/* Waits until enough CPUs and GPUs are free, then sets step->id and step->gpus. A negative timeout
 * waits for ever. Returns the descriptor that holds the locks, or -1. */
int step_slots_take(const char *path, struct step *step, int64_t timeout_seconds,
                    struct error *err);
