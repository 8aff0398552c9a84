/* A card's memory, in both forms of the call. */

#include "sim/nvml/handles.h"

/* Only a privileged user may read the memory of a whole card in MIG mode. */
static nvmlReturn_t memory_access_status(const struct card *card)
{
    if (hardware_cards()->unified)
        return NVML_ERROR_NOT_SUPPORTED;
    return card->instance_count ? NVML_ERROR_NO_PERMISSION : NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory)
{
    FIND_CARD(device, memory);
    NVML_TRY(memory_access_status(card));
    memory->total = card->total_bytes;
    memory->free = card_free_bytes(card);
    memory->used = memory->total - memory->free;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory)
{
    FIND_CARD(device, memory);
    if (memory->version != nvmlMemory_v2)
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    NVML_TRY(memory_access_status(card));
    memory->total = card->total_bytes;
    memory->reserved = RESERVED_MIB * MIB;
    memory->free = card_free_bytes(card);
    memory->used = memory->total - memory->reserved - memory->free;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetBAR1MemoryInfo(nvmlDevice_t device, nvmlBAR1Memory_t *memory)
{
    FIND_CARD(device, memory);
    *memory = (nvmlBAR1Memory_t){.bar1Total = 256 * MIB, .bar1Free = 256 * MIB};
    return memory_access_status(card);
}
