/* OMP_NUM_THREADS and its kin. Left alone, each library starts a thread for every CPU of the
 * machine, in every job. */
#pragma once

#include "base/env.h"
#include "core/job/spec.h"

/* How many threads each of its processes should start, or 0 if it did not ask for CPUs. */
int64_t threads_of(const struct job_spec *spec);
/* Sets those that the user has not, and notes which they are. */
void threads_set(struct strings *env, int64_t threads);
/* Takes out what threads_set() put in, but for what has been changed since. */
void threads_unset(struct strings *env);
