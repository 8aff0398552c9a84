/* Starts a step's tasks, passes signals on to them, and ends whatever they leave behind. */
#pragma once

#include "compat/commands/step.h"
#include "node/keeper/record.h"

/* Runs the tasks with the step's `env`, and returns the highest exit status. Death by a signal
 * counts as 128 plus its number. */
int tasks_run(const struct slurm_settings *settings, const struct step *step, char *const *command,
              const struct record *record, const struct strings *env, struct error *err);
