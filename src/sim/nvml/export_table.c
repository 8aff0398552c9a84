/* The undocumented table of functions without which NVIDIA's own nvidia-smi does not start. It has
 * what version 535 needs for its table, its list and its queries; nvidia-smi skips an empty slot.
 * Memory figures do not come through here, but from nvmlDeviceGetMemoryInfo_v2. */

#include <stdlib.h>
#include <string.h>

#include "sim/nvml/handles.h"

struct named_process {
    nvmlProcessInfo_v2_t process;
    unsigned long long protected_bytes;
    char name[4096];
};

static nvmlReturn_t give_bus_id(unsigned index, char *bus_id, unsigned size)
{
    nvmlPciInfo_t pci;
    nvmlReturn_t status = pci_info_at(index, &pci);
    return status == NVML_SUCCESS ? copy_text(pci.busId, bus_id, size) : status;
}

static nvmlReturn_t give_named(__typeof__(nvmlDeviceGetComputeRunningProcesses_v2) *list,
                               nvmlDevice_t device, unsigned *count, struct named_process *named)
{
    nvmlProcessInfo_v2_t *processes = calloc(*count + 1, sizeof *processes);
    nvmlReturn_t status = processes ? list(device, count, processes) : NVML_ERROR_UNKNOWN;
    for (unsigned i = 0; status == NVML_SUCCESS && i < *count; i++) {
        named[i] = (struct named_process){processes[i]};
        nvmlSystemGetProcessName(processes[i].pid, named[i].name, sizeof named[i].name);
    }
    free(processes);
    return status;
}

static nvmlReturn_t give_compute(nvmlDevice_t device, unsigned *count, struct named_process *named)
{
    return give_named(nvmlDeviceGetComputeRunningProcesses_v2, device, count, named);
}

static nvmlReturn_t give_graphics(nvmlDevice_t device, unsigned *count, struct named_process *named)
{
    return give_named(nvmlDeviceGetGraphicsRunningProcesses_v2, device, count, named);
}

/* The simulator lists MPS clients with the other compute processes. */
static nvmlReturn_t give_mps_clients(nvmlDevice_t device, unsigned *count)
{
    FIND_CARD(device, count);
    *count = 0;
    return NVML_SUCCESS;
}

/* Slot 0 is the table's size in bytes. */
static const union {
    size_t size;
    void *function;
} table[256] = {
    [0] = {.size = sizeof table},
    [81] = {.function = give_bus_id},
    [108] = {.function = nvmlDeviceGetEnforcedPowerLimit},
    [213] = {.function = give_compute},
    [214] = {.function = give_mps_clients},
    [215] = {.function = give_graphics},
};

nvmlReturn_t nvmlInternalGetExportTable(const void **result, const unsigned char *id);
nvmlReturn_t nvmlInternalGetExportTable(const void **result, const unsigned char *id)
{
    static const unsigned char table_id[] = {0xc4, 0xfe, 0x3e, 0x6c, 0xc9, 0x8f, 0x6c, 0x4e,
                                             0xa3, 0x27, 0xee, 0x69, 0x6e, 0x12, 0xf7, 0xc4};
    if (!result || !id || memcmp(id, table_id, sizeof table_id) != 0)
        return NVML_ERROR_INVALID_ARGUMENT;
    *result = table;
    return NVML_SUCCESS;
}
