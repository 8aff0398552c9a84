#include "node/watchdog/managed.h"

#include "cap/count.h"

int64_t guard_managed_mib(const struct guard *guard, size_t gpu)
{
    int64_t bytes = 0;
    for (int slot = 0; slot < count_slots_used(guard->count); slot++) {
        const struct count_holding *holding = count_holding(guard->count, slot, gpu);
        bytes += holding->owner == COUNT_ORPHAN ? 0 : holding->managed;
    }
    return count_mib(bytes);
}
