/* Runs the watchdog (node/watchdog/monitor.h) for the keeper's job, and passes what it finds on to
 * the outcome, the ledger and an automatic lot. */
#pragma once

#include "node/keeper/running_job.h"

/* Creates the job's count file. Whatever the result, call memory_check_close() later. */
bool memory_check_open(struct keeper *keeper, struct error *err);
/* Measures the job. Returns true, with the outcome's reason set, if it must be killed. */
bool memory_check_tick(struct keeper *keeper);
/* Puts the final figures in the outcome, and removes the count file. */
void memory_check_close(struct keeper *keeper);
