/* `srun --jobid` from outside that job. */
#pragma once

#include "base/error.h"

/* Starts `srun` with these arguments inside the job whose SLURM_JOB_ID is `id`, and returns its
 * exit status. That is a job of the queue, or else the `gpulot run` with that pid. */
int rerun_in_job(int64_t id, char **argv, struct error *err);
