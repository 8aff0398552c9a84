#include "cluster/htcondor/slot.h"

#include <inttypes.h>
#include <strings.h>

#include "cluster/htcondor/inventory.h"
#include "nvidia/gpu.h"

static bool read_cards(const struct classad *slot, struct strings *uuids, struct error *err)
{
    AUTO_FREE char *list = classad_string(slot, CARDS_ATTRIBUTE);
    strings_split(uuids, or_empty(list), ", \t");
    return (uuids->count && uuids->count <= MOST_GPUS) ||
           error_set(err, "there is no " CARDS_ATTRIBUTE " with 1 to %d cards", MOST_GPUS);
}

/* A static slot has a part of every counter, but it takes no shares, so AssignedGPUs is right. */
static bool read_assigned(const struct classad *slot, struct slot_grant *grant, struct error *err)
{
    AUTO_FREE char *assigned = classad_string(slot, "AssignedGPUs");
    AUTO(strings) uuids = {0};
    if (!read_cards(slot, &uuids, err))
        return false;
    FOR_EACH(uuid, &uuids)
        if (strstr(or_empty(assigned), card_id_of(*uuid).text))
            strings_add(&grant->uuids, *uuid);
    return true;
}

static bool read_counters(const struct classad *slot, const char *prefix, struct slot_grant *grant,
                          struct error *err)
{
    AUTO(strings) uuids = {0};
    if (!read_cards(slot, &uuids, err))
        return false;
    for (size_t i = 0; i < uuids.count; i++) {
        AUTO_FREE char *counter = text_format("%s%zu", prefix, i);
        int64_t mib = 0;
        if (!classad_count(slot, counter, &mib, err))
            return false;
        if (mib) {
            strings_add(&grant->uuids, uuids.items[i]);
            grant->gpu_mem_mib = mib;
        }
    }
    return true;
}

static bool read_if_present(const struct classad *slot, const char *name, int64_t *count,
                            struct error *err)
{
    return !classad_value(slot, name) || classad_count(slot, name, count, err);
}

bool slot_grant_read(const struct classad *slot, struct slot_grant *grant, struct error *err)
{
    int64_t whole = 0, share_mib = 0;
    AUTO_FREE char *name = classad_string(slot, "Name");
    if (!name)
        return error_set(err, "no line gives a Name in quotes, so it is not the ad of a slot");
    const char *dynamic = classad_value(slot, "DynamicSlot");
    if (dynamic && strcasecmp(dynamic, "true") != 0 && strcasecmp(dynamic, "false") != 0)
        return error_set(err, "DynamicSlot is %.40s, and neither true nor false", dynamic);
    if (classad_value(slot, CARDS_ATTRIBUTE) && !classad_is_true(slot, "DynamicSlot"))
        return read_assigned(slot, grant, err);
    if (!read_if_present(slot, "GPUs", &whole, err))
        return false;
    if (classad_value(slot, COUNTER_PREFIX "0")) {
        if (!read_counters(slot, COUNTER_PREFIX, grant, err))
            return false;
        share_mib = grant->gpu_mem_mib;
    } else if (!read_if_present(slot, "GpuMemory", &share_mib, err) ||
               ((whole || share_mib) && !read_counters(slot, MEMORY_PREFIX, grant, err))) {
        return false;
    }
    /* A job with no GPU must run even if the startd has not yet loaded the drop-in file. */
    if (!whole && !share_mib)
        return true;
    if (whole)
        grant->gpu_mem_mib = 0;
    return (int64_t)grant->uuids.count == larger(whole, 1) ||
           error_set(err, "the job needs %" PRId64 " card%s, and the slot has memory on %zu",
                     larger(whole, 1), plural(larger(whole, 1)), grant->uuids.count);
}

void slot_grant_free(struct slot_grant *grant)
{
    strings_free(&grant->uuids);
}
