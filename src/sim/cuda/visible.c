/* CUDA_VISIBLE_DEVICES as the driver reads it. The first entry decides whether the list holds
 * numbers or UUIDs, a bad entry ends the list, and a card that is named twice is an error. */

#include <stdlib.h>
#include <string.h>

#include "sim/cuda/driver.h"

/* A UUID may be cut short while it still names one card. */
static int find_by_uuid(const char *entry, const struct card *const *cards, int count)
{
    size_t length = strcspn(entry, ",");
    int found = -1;
    for (int i = 0; i < count && length > strlen("GPU-"); i++)
        if (strncmp(cards[i]->uuid, entry, length) == 0) {
            if (found >= 0)
                return -1;
            found = i;
        }
    return found;
}

static int find_by_number(const char *entry, int count)
{
    char *end;
    long number = strtol(entry, &end, 10);
    return end > entry && number >= 0 && number < count ? (int)number : -1;
}

/* A process that could see a MIG instance sees the first such, and nothing else. */
static void keep_one_instance(const struct card **cards, int *count)
{
    for (int i = 0; i < *count; i++)
        if (cards[i]->instance) {
            cards[0] = cards[i];
            *count = 1;
        }
}

CUresult visible_cards(const char *list, const struct card *cards[MOST_CARDS], int *count)
{
    const struct card *all[MOST_CARDS];
    bool taken[MOST_CARDS] = {0};
    int all_count = 0;
    for (int i = 0; i < *count; i++)
        if (cards[i]->instance_count)
            all_count += hardware_reachable_instances(cards[i], all + all_count);
        else
            all[all_count++] = cards[i];
    bool by_uuid = list && (strncmp(list, "GPU-", 4) == 0 || strncmp(list, "MIG-", 4) == 0);
    if (!by_uuid)
        keep_one_instance(all, &all_count);
    for (*count = 0; !list && *count < all_count; ++*count)
        cards[*count] = all[*count];
    for (const char *entry = list; entry;) {
        int found =
            by_uuid ? find_by_uuid(entry, all, all_count) : find_by_number(entry, all_count);
        if (found < 0)
            break;
        if (taken[found])
            return CUDA_ERROR_INVALID_DEVICE;
        taken[found] = true;
        cards[(*count)++] = all[found];
        const char *comma = strchr(entry, ',');
        entry = comma ? comma + 1 : NULL;
    }
    keep_one_instance(cards, count);
    return *count > 0 ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}
