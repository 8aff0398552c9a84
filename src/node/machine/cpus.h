/* Sets of CPUs, and which of them a job runs on. As text, a set is its numbers: "0,1,8,9". */
#pragma once

#include <sched.h>

#include "base/env.h"

/* Set in a job that was bound near its GPUs: the CPUs that it could otherwise have used. */
#define UNBOUND_CPUS_VARIABLE "GPULOT_UNBOUND_CPUS"

char *cpus_text(const cpu_set_t *cpus);
/* Parses that text. NULL gives the empty set. */
cpu_set_t cpus_from_text(const char *text);

/* This process's CPU affinity. Empty if the machine has more CPUs than a cpu_set_t holds. */
cpu_set_t cpus_of_process(void);
/* The same, but ignoring an enclosing job's binding, which jobs submitted from it must not
 * inherit. */
cpu_set_t cpus_of_caller(void);
/* The CPUs in both `allowed` and `near`, if there are at least `count`; otherwise `allowed`. */
cpu_set_t cpus_choose(const cpu_set_t *allowed, const cpu_set_t *near, int64_t count);
