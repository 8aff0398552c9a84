/* Preparing a run: finding out what earlier runs left, and whether the hosts can do the rest. */
#pragma once

#include "cluster/ssh/progress.h"

/* Creates the run's directory in `directory` from the `plan` and `list` of `progress`, and asks the
 * hosts. An unknown job on one of `ended_hosts` is taken to have ended. Afterwards, the jobs that
 * are to run are waiting. Needs LOCK_OWNER. After a failure, remove `plan.run`. */
bool spread_prepare(struct spread_progress *progress, const char *directory,
                    const struct buffer *sources, const struct strings *ended_hosts,
                    struct error *err);
/* Fails if jobs are waiting and no host can be used, or if one of them fits no host. */
bool spread_check_hosts(const struct spread_progress *progress, struct error *err);
