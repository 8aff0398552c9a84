/* Runs one command on a simulated machine. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* Runs the command, passing signals on to it, and then kills all that it has left running.
 * Gives its wait status. Signals stay blocked, so that the caller can clean up. */
bool session_run(const struct strings *argv, const struct strings *env, int *status,
                 struct error *err);

/* Ends this process by the signal that ended the command, or else returns its exit status. */
int session_pass_status(int status);
