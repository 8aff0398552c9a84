/* A keeper's main loop while its job runs: signals, child processes and deadlines. */
#pragma once

#include "node/keeper/running_job.h"

/* Call it before the job starts. It blocks the signals that supervise() handles, and makes this
 * process the subreaper of its descendants. */
void supervise_prepare(struct keeper *keeper);
/* Returns when the job and all that it started have exited, with the outcome's state set. */
void supervise(struct keeper *keeper);
