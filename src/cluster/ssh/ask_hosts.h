/* Asks every host at once for its slots, and has it record the jobs that have ended there. */
#pragma once

#include "cluster/ssh/progress.h"

/* Returns once each host has answered or failed to, with `progress` updated. `withdraw` names
 * queued attempts to take back, and may be NULL. If the run is cancelled, the hosts end its jobs.
 */
bool ask_hosts(struct spread_progress *progress, const struct strings *withdraw, struct error *err);
