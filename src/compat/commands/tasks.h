/* Starts a step's tasks, passes signals on to them, and ends whatever they leave behind. */
#pragma once

#include "compat/commands/step.h"
#include "node/keeper/record.h"

/* `env` is the step's. Returns the highest of the tasks' statuses, with 128 added to a signal. */
int tasks_run(const struct slurm_settings *settings, const struct step *step, char *const *command,
              const struct record *record, const struct strings *env, struct error *err);
