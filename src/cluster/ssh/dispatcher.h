/* The background process of a run. GNU parallel hands the jobs to the hosts' slots. The dispatcher
 * asks the hosts how they are, and starts parallel afresh on the waiting jobs when a host goes,
 * returns or stands idle. It keeps nothing that matters, and may be killed at any moment. */
#pragma once

#include "base/error.h"

/* Returns when no job is left that it could start or wait for, or the run is cancelled. Fails if it
 * has to leave jobs waiting. */
bool dispatcher_run(const char *run, struct error *err);
