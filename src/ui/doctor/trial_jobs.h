/* The code that runs inside the doctor's small test jobs. */
#pragma once

#include "base/error.h"

/* A trial prints one line: this prefix, "ok" or "no", and its finding. */
#define TRIAL_PREFIX "trial: "

/* Runs the trial "fence", "cap", "watchdog", "suspend" or "mps". Returns false only for an unknown
 * name; the result is printed. */
bool trial_run(const char *name);
