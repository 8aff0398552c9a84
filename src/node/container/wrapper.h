/* The program that a job gets when it calls Docker or Podman: see cap/runtimes.h. */
#pragma once

#include "base/error.h"
#include "cap/runtimes.h"

/* Runs the program in `argv` so that the containers which it starts are part of this process's job.
 * Returns an exit status, unless that program has replaced this process. */
int container_wrapper_run(char *const *argv, struct error *err);
