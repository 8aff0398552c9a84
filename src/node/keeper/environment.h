/* The variables that a job is given, and the CPUs that it runs on. */
#pragma once

#include <sched.h>

#include "node/keeper/running_job.h"

/* The number that CUDA gives one of the job's GPUs when no kernel fence hides the others. */
int unfenced_index(const struct keeper *keeper, const struct lot_gpu *gpu);
/* Fills an empty `env` with the job's whole environment. `kernel_fenced` says that the job will see
 * only its own GPUs, numbered from 0. */
void job_environment(struct keeper *keeper, bool kernel_fenced, struct strings *env);
/* The submitter's CPUs, or those of them that are near the job's GPUs. */
cpu_set_t job_cpus(const struct launch *launch);
