/* The keeper of one step of a Slurm job, on one node. The SPANK plugin starts it, so that all
 * that reads files, calls the driver or could hang is outside slurmstepd.
 *
 * It works out what Slurm granted and tells the plugin which nodes to hide. For whole GPUs that is
 * all. For a share it stays, as the job's user, until the step ends: the keepers of a job's steps
 * share one count file, and whichever leads is the watchdog of them all. None outlives its step,
 * since Slurm removes a step's cgroup at its end. */
#pragma once

#include "base/error.h"

/* Forks, and serves the plugin at the other end of STEP_SOCKET_FD in the child. Failures are sent
 * to the plugin, which reports them. `err` is set only if there is no plugin, or it cannot fork. */
bool step_keep(struct error *err);
