/* Starts the job's first process, inside its fence. */
#pragma once

#include "node/keeper/running_job.h"

/* Lists, in `other_nodes`, the device nodes that the fence has to hide. Fails if a shortage keeps
 * it from looking, which must not be mistaken for there being nothing to hide. */
bool child_find_other_nodes(struct keeper *keeper, struct error *err);
/* Starts the job inside the best fence that works. On failure, sets the outcome's exit code. */
bool child_start(struct keeper *keeper, struct error *err);
/* In a child of the keeper of a started job: enters a fence like the job's, and runs the program
 * with the job's environment and limits. Returns only if it fails, with the exit code to use.
 * `kept_fd` stays open until then. */
int child_exec_another(struct keeper *keeper, char *const *command, int kept_fd, struct error *err);
/* Sets the outcome's advice if the end of a failed job's log suggests that the fence broke it. */
void child_suggest_other_fence(struct keeper *keeper);
