/* How the GPUs are connected to each other and to the CPUs, which cannot change. */
#include "nvidia/call.h"
#include "nvidia/query.h"

enum {
    NVLINK_DISTANCE = 1,
    NEAREST_PCIE_DISTANCE = 100 /* NVML's levels, 0 to 50, are added to it */
};

static uint8_t distance_between(const struct nvidia *nvidia, nvmlDevice_t one, nvmlDevice_t other)
{
    /* Unlike a list of each card's links, this also sees through an NVSwitch. */
    nvmlGpuP2PStatus_t status = NVML_P2P_STATUS_NOT_SUPPORTED;
    if (NVML(nvmlDeviceGetP2PStatus, one, other, NVML_P2P_CAPS_INDEX_NVLINK, &status) ==
            NVML_SUCCESS &&
        status == NVML_P2P_STATUS_OK)
        return NVLINK_DISTANCE;
    nvmlGpuTopologyLevel_t level = NVML_TOPOLOGY_SYSTEM;
    if (NVML(nvmlDeviceGetTopologyCommonAncestor, one, other, &level) != NVML_SUCCESS)
        return 0;
    return (uint8_t)(NEAREST_PCIE_DISTANCE + smaller(level, NVML_TOPOLOGY_SYSTEM));
}

void topology_read(struct nvidia *nvidia, struct sample *sample, size_t index)
{
    struct gpu *gpu = &sample->gpus[index];
    nvmlDevice_t device = NULL, other = NULL;
    if (gpu->located || gpu->lost || sample->card_count < 2 ||
        !nvidia_handle(nvidia, index, gpu, &device))
        return;
    gpu->located = true;
    unsigned long words[sizeof gpu->near_cpus / sizeof(unsigned long)] = {0};
    if (NVML(nvmlDeviceGetCpuAffinity, device, COUNT(words), words) == NVML_SUCCESS)
        memcpy(&gpu->near_cpus, words, sizeof words);
    for (size_t i = 0; i < sample->card_count; i++) {
        struct gpu *peer = &sample->gpus[i];
        if (i != index && peer->located && !peer->lost && nvidia->attached[i] &&
            nvidia_handle(nvidia, i, peer, &other))
            gpu->distances[i] = peer->distances[index] = distance_between(nvidia, device, other);
    }
}
