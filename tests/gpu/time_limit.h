/* Time limits for a child that may hang inside the driver, where even SIGKILL can fail to end it.
 * The caller must be a subreaper, so that processes which detach stay its descendants. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Waits for `child` and stores its wait status. Returns false if it is still running after
 * `limit_ms`. It also reaps any other child that ends meanwhile. */
bool wait_within(pid_t child, int64_t limit_ms, int *status);

/* Kills and reaps all descendants. Returns false if some are left after three seconds. */
bool kill_descendants(void);
