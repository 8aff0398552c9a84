/* The small jobs with which the doctor tries things, as seen from inside. */
#pragma once

#include "base/error.h"

/* What starts the one line that a trial prints: it is "ok" or "no", and then the finding. */
#define TRIAL_PREFIX "trial: "

/* `name` is "fence", "cap", "watchdog", "suspend" or "mps". False if it is none of those. */
bool trial_run(const char *name);
