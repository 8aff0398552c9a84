#include "node/watchdog/managed.h"

#include "cap/count.h"

int64_t watchdog_managed_mib(const struct watchdog *watchdog, size_t gpu)
{
    int64_t bytes = 0;
    for (int slot = 0; slot < count_slots_used(watchdog->count); slot++) {
        const struct count_holding *holding = count_holding(watchdog->count, slot, gpu);
        bytes += holding->owner == COUNT_ORPHAN ? 0 : holding->managed;
    }
    return count_mib(bytes);
}
