/* OMP_NUM_THREADS and similar variables. Without them, each library in each job starts a thread
 * for every CPU of the machine. */
#pragma once

#include "base/env.h"
#include "core/job/spec.h"

/* How many threads each of the job's processes should start, or 0 if it did not ask for CPUs. */
int64_t threads_of(const struct job_spec *spec);
/* Sets the variables that the user has not set, and records their names in GPULOT_THREADS. */
void threads_set(struct strings *env, int64_t threads);
/* Unsets the variables that threads_set() set, except those that have been changed since. */
void threads_unset(struct strings *env);
