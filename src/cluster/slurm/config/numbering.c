#include "cluster/slurm/config/numbering.h"

#include <ctype.h>
#include <strings.h>

#include "nvidia/devices.h"

const struct gpu *card_of_minor(const struct sample *cards, int64_t minor)
{
    for (size_t i = 0; i < cards->gpu_count; i++)
        if (cards->gpus[i].minor == minor && *cards->gpus[i].name)
            return &cards->gpus[i];
    return NULL;
}

char *type_of_card(const struct gpu *card)
{
    char *type = text_copy(card->name);
    for (char *c = type; *c; c++)
        *c = isalnum((unsigned char)*c) || strchr("-.", *c) ? (char)tolower(*c) : '_';
    return type;
}

int64_t numbering_of_minor(const struct numbering *numbering, int64_t minor)
{
    FOR_EACH(device, numbering)
        if (device->minor == minor)
            return device - numbering->items;
    return -1;
}

static int by_minor(const void *a, const void *b)
{
    return three_way(((const struct numbered *)a)->minor, ((const struct numbered *)b)->minor);
}

static void find_candidates(const struct site *site, const struct sample *cards,
                            struct numbering *candidates)
{
    FOR_EACH(listed, &site->gpu.listed)
        if (listed->file)
            *LIST_ADD(candidates) =
                (struct numbered){nvidia_minor_of_file(listed->file), 0, listed};
    size_t first = candidates->count;
    for (size_t i = 0; site->detects && i < cards->card_count; i++)
        if (numbering_of_minor(candidates, cards->gpus[i].minor) < 0)
            *LIST_ADD(candidates) = (struct numbered){cards->gpus[i].minor};
    if (candidates->count > first)
        qsort(candidates->items + first, candidates->count - first, sizeof *candidates->items,
              by_minor);
}

static bool has_type(const struct numbered *device, const struct sample *cards, const char *type)
{
    if (!type)
        return true;
    if (device->listed)
        return strcasecmp(or_empty(device->listed->type), type) == 0;
    const struct gpu *card = card_of_minor(cards, device->minor);
    AUTO_FREE char *own = card ? type_of_card(card) : NULL;
    return own && strcasestr(own, type);
}

static void take(struct numbering *candidates, const struct sample *cards, struct declared declared,
                 struct numbering *numbering)
{
    size_t left = 0;
    FOR_EACH(device, candidates)
        if (has_type(device, cards, declared.type) && declared.count-- > 0)
            *LIST_ADD(numbering) = *device;
        else
            candidates->items[left++] = *device;
    candidates->count = left;
}

/* AutoDetect also drops the devices that it does not find. */
static void sort_as_nvml(struct numbering *numbering, const struct sample *cards)
{
    struct numbering sorted = {0};
    for (size_t i = 0; i < cards->card_count; i++)
        FOR_EACH(device, numbering)
            if (device->minor == cards->gpus[i].minor)
                *LIST_ADD(&sorted) = *device;
    numbering_free(numbering);
    *numbering = sorted;
}

/* Shards that name no device are dealt out evenly, and the last cards get those left over. */
static void distribute_shards(const struct site *site, struct numbering *numbering)
{
    int64_t left = site->node_place ? resource_declared_count(&site->shard) : 0;
    bool by_file = false;
    FOR_EACH(listed, &site->shard.listed) {
        left += site->node_place ? 0 : listed->count;
        by_file |= listed->file != NULL;
        int64_t minor = listed->file ? nvidia_minor_of_file(listed->file) : NO_MINOR;
        int64_t number = minor == NO_MINOR ? -1 : numbering_of_minor(numbering, minor);
        if (number >= 0)
            numbering->items[number].shards += listed->count;
    }
    for (size_t i = 0; i < numbering->count && !by_file; i++)
        left -= numbering->items[i].shards = left / (int64_t)(numbering->count - i);
}

void numbering_find(const struct site *site, const struct sample *cards,
                    struct numbering *numbering)
{
    AUTO(numbering) candidates = {0};
    find_candidates(site, cards, &candidates);
    /* A dynamic node is not in slurm.conf, and tells the controller what it has. */
    if (!site->node_place)
        take(&candidates, cards, (struct declared){NULL, INT32_MAX}, numbering);
    FOR_EACH(declared, &site->gpu.declared)
        take(&candidates, cards, *declared, numbering);
    if (site->detects)
        sort_as_nvml(numbering, cards);
    distribute_shards(site, numbering);
}
