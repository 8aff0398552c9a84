/* Runs the watchdog (node/watchdog/monitor.h) for a Slurm job, and answers the plugin.
 *
 * Besides the count file, the job's directory has a file for each running step, which names its
 * slurmstepd, and a file with the reason once the job has been killed. */
#pragma once

#include "cluster/slurm/step/setup.h"

/* Call it as the job's user. It opens the count file in `job_dir`, sends the plugin the setup or a
 * refusal, and returns when the step has ended. `is_restart` says that an earlier call was killed;
 * if this one then cannot watch the job, it kills the job. */
void watch_step(struct step_keeper *keeper, const char *job_dir, bool is_restart);
