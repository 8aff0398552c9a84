/* What the count knows of a job's managed (unified) memory. */
#pragma once

#include "node/watchdog/watchdog.h"

/* What the job's living processes have allocated for one of its GPUs, wherever it is now. */
int64_t guard_managed_mib(const struct guard *guard, size_t gpu);

static inline bool guard_has_managed_memory(const struct guard *guard, size_t gpu)
{
    return guard_managed_mib(guard, gpu) > 0;
}
