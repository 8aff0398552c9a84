/* What the simulated NVML says of the wiring. Cards are grouped in PCI order. */

#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "sim/nvml/handles.h"

static bool share_group(const struct card *a, const struct card *b, int size)
{
    return size && a->parent / size == b->parent / size;
}

static nvmlReturn_t find_pair(nvmlDevice_t one, nvmlDevice_t other, const void *result,
                              const struct card **a, const struct card **b)
{
    nvmlReturn_t status = find_card(one, result, a);
    return status == NVML_SUCCESS ? find_card(other, result, b) : status;
}

nvmlReturn_t nvmlDeviceGetP2PStatus(nvmlDevice_t one, nvmlDevice_t other,
                                    nvmlGpuP2PCapsIndex_t capability, nvmlGpuP2PStatus_t *status)
{
    const struct card *a = NULL, *b = NULL;
    NVML_TRY(find_pair(one, other, status, &a, &b));
    bool linked = capability == NVML_P2P_CAPS_INDEX_NVLINK &&
                  share_group(a, b, hardware_cards()->wiring.nvlink);
    *status = linked ? NVML_P2P_STATUS_OK : NVML_P2P_STATUS_NOT_SUPPORTED;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTopologyCommonAncestor(nvmlDevice_t one, nvmlDevice_t other,
                                                 nvmlGpuTopologyLevel_t *level)
{
    const struct card *a = NULL, *b = NULL;
    NVML_TRY(find_pair(one, other, level, &a, &b));
    const struct wiring *wiring = &hardware_cards()->wiring;
    if (wiring->numa && !share_group(a, b, wiring->numa))
        *level = NVML_TOPOLOGY_SYSTEM;
    else
        *level = share_group(a, b, wiring->pcie) ? NVML_TOPOLOGY_SINGLE : NVML_TOPOLOGY_NODE;
    return NVML_SUCCESS;
}

/* The real machine's CPUs are dealt out to the nodes in turn. */
nvmlReturn_t nvmlDeviceGetCpuAffinity(nvmlDevice_t device, unsigned int word_count,
                                      unsigned long *words)
{
    FIND_CARD(device, word_count ? words : NULL);
    const struct cards *cards = hardware_cards();
    int size = cards->wiring.numa ? cards->wiring.numa : MOST_CARDS;
    long nodes = 1;
    for (int i = 0; i < cards->count; i++)
        if (cards->items[i].parent / size >= nodes)
            nodes = cards->items[i].parent / size + 1;
    long bits = CHAR_BIT * (long)sizeof *words, cpus = sysconf(_SC_NPROCESSORS_CONF);
    memset(words, 0, word_count * sizeof *words);
    for (long cpu = card->parent / size; cpu < cpus && cpu / bits < word_count; cpu += nodes)
        words[cpu / bits] |= 1UL << cpu % bits;
    return NVML_SUCCESS;
}
