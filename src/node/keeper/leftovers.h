/* Leftovers: the processes that are still there when a job's command has exited. They are ended, as
 * in Slurm, and the user must learn of it, since one may have been the job's real work. */
#pragma once

#include "node/keeper/running_job.h"

/* Names the job's remaining processes in its outcome and on standard error, and notes whether one
 * is using a GPU. Call it before they are signalled. It waits up to a second for the driver, and
 * only if one of them has loaded CUDA. */
void leftovers_report(struct keeper *keeper);
