/* What the count knows of a job's managed (unified) memory. */
#pragma once

#include "node/watchdog/watchdog.h"

/* What the job's living processes have allocated for one of its GPUs, wherever it is now. */
int64_t watchdog_managed_mib(const struct watchdog *watchdog, size_t gpu);

static inline bool watchdog_has_managed_memory(const struct watchdog *watchdog, size_t gpu)
{
    return watchdog_managed_mib(watchdog, gpu) > 0;
}
