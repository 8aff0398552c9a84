/* Shares a job's CPUs and GPUs among its steps. Each is one byte of a file of the job's, which a
 * step locks, so the kernel gives it back however srun ends. The file's length counts the steps. */
#pragma once

#include "compat/commands/step.h"

/* Sets step->id and step->gpus, waiting until enough is free, for at most `patience_seconds` if
 * that is not negative. Returns the descriptor that holds them, or -1. */
int step_slots_take(const char *path, struct step *step, int64_t patience_seconds,
                    struct error *err);
