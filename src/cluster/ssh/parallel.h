/* Starts GNU parallel on the jobs that are waiting. */
#pragma once

#include <sys/types.h>

#include "cluster/ssh/progress.h"

/* `slots` has a number for each host. A job is offered only to the hosts that can run its kind.
 * Returns the process, a child that leads its own group; or 0 if there is nothing to offer, or -1.
 * After SIGHUP it starts no more jobs, and exits once it has logged those that it has. */
pid_t parallel_start(const struct spread_progress *progress, const int64_t *slots,
                     struct error *err);
