/* The simulated libnvidia-ml.so.1. Like the real one it lists cards in PCI order and pays no
 * attention to CUDA_VISIBLE_DEVICES. */

#include "driver/nvml.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "sim/handles.h"

/* A handle is the address of an item. The instances come after the cards. */
static const struct card *cards[MOST_CARDS];
static int card_count, handle_count;
static _Atomic int init_count;

static void hang_if_asked(void)
{
    while (hardware_has_fault("nvml-hangs"))
        usleep(10000);
}

static nvmlReturn_t begin_call(const void *result)
{
    if (init_count == 0)
        return NVML_ERROR_UNINITIALIZED;
    hang_if_asked();
    return result ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t find_card(nvmlDevice_t device, const void *result, const struct card **card)
{
    nvmlReturn_t status = begin_call(result);
    if (status != NVML_SUCCESS)
        return status;
    for (int i = 0; i < handle_count; i++)
        if (device == (nvmlDevice_t)&cards[i]) {
            *card = cards[i];
            while (card_has_fault(*card, "hangs"))
                usleep(10000);
            return card_is_lost(*card) ? NVML_ERROR_GPU_IS_LOST : NVML_SUCCESS;
        }
    return NVML_ERROR_INVALID_ARGUMENT;
}

/* Declares `card`, or returns the reason why there is none. */
#define FIND_CARD(device, result)                                \
    const struct card *card = NULL;                              \
    do {                                                         \
        nvmlReturn_t status_ = find_card(device, result, &card); \
        if (status_ != NVML_SUCCESS)                             \
            return status_;                                      \
    } while (0)

static nvmlReturn_t give_text(const char *text, char *out, unsigned size)
{
    if (strlen(text) >= size)
        return NVML_ERROR_INSUFFICIENT_SIZE;
    memcpy(out, text, strlen(text) + 1);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlInit_v2(void)
{
    if (!hardware_attach())
        return NVML_ERROR_DRIVER_NOT_LOADED;
    hang_if_asked();
    hardware_delay(19);
    handle_count = card_count = hardware_reachable_cards(cards);
    for (int i = 0; i < card_count; i++)
        handle_count += hardware_reachable_instances(cards[i], cards + handle_count);
    init_count++;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlInit(void)
{
    return nvmlInit_v2();
}

/* The flags only relax what the real library demands of the machine. */
nvmlReturn_t nvmlInitWithFlags(unsigned int flags)
{
    (void)flags;
    return nvmlInit_v2();
}

nvmlReturn_t nvmlShutdown(void)
{
    if (init_count == 0)
        return NVML_ERROR_UNINITIALIZED;
    init_count--;
    return NVML_SUCCESS;
}

const char *nvmlErrorString(nvmlReturn_t result)
{
    switch (result) {
    case NVML_SUCCESS:
        return "Success";
    case NVML_ERROR_UNINITIALIZED:
        return "Uninitialized";
    case NVML_ERROR_INVALID_ARGUMENT:
        return "Invalid Argument";
    case NVML_ERROR_NOT_SUPPORTED:
        return "Not Supported";
    case NVML_ERROR_NOT_FOUND:
        return "Not Found";
    case NVML_ERROR_INSUFFICIENT_SIZE:
        return "Insufficient Size";
    case NVML_ERROR_DRIVER_NOT_LOADED:
        return "Driver Not Loaded";
    case NVML_ERROR_GPU_IS_LOST:
        return "GPU is lost";
    case NVML_ERROR_ARGUMENT_VERSION_MISMATCH:
        return "Argument version mismatch";
    default:
        return "Unknown Error";
    }
}

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned int length)
{
    nvmlReturn_t status = begin_call(version);
    return status == NVML_SUCCESS ? give_text("590.00.00", version, length) : status;
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned int *count)
{
    nvmlReturn_t status = begin_call(count);
    if (status == NVML_SUCCESS)
        *count = (unsigned)card_count;
    return status;
}

nvmlReturn_t nvmlDeviceGetCount(unsigned int *count)
{
    return nvmlDeviceGetCount_v2(count);
}

static nvmlReturn_t give_handle(nvmlDevice_t handle, nvmlDevice_t *device)
{
    FIND_CARD(handle, device);
    *device = handle;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned int index, nvmlDevice_t *device)
{
    return give_handle(index < (unsigned)card_count ? (nvmlDevice_t)&cards[index] : NULL, device);
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char *uuid, nvmlDevice_t *device)
{
    nvmlReturn_t status = begin_call(uuid);
    if (status != NVML_SUCCESS)
        return status;
    for (int i = 0; i < handle_count; i++)
        if (strcmp(cards[i]->uuid, uuid) == 0)
            return give_handle((nvmlDevice_t)&cards[i], device);
    return NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlDeviceGetIndex(nvmlDevice_t device, unsigned int *index)
{
    FIND_CARD(device, index);
    *index = 0;
    for (int i = card->instance ? card_count : 0; cards[i] != card; i++)
        *index += !card->instance || cards[i]->parent == card->parent;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned int length)
{
    FIND_CARD(device, uuid);
    return give_text(card->uuid, uuid, length);
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned int length)
{
    FIND_CARD(device, name);
    return give_text(card->name, name, length);
}

nvmlReturn_t nvmlDeviceGetMinorNumber(nvmlDevice_t device, unsigned int *minor)
{
    FIND_CARD(device, minor);
    if (hardware_cards()->wsl || card->instance)
        return NVML_ERROR_NOT_SUPPORTED;
    *minor = (unsigned)card->minor;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t *pci)
{
    FIND_CARD(device, pci);
    unsigned char bus = (unsigned char)card_pci_bus(card);
    *pci = (nvmlPciInfo_t){.bus = bus, .pciDeviceId = 0x10de};
    snprintf(pci->busId, sizeof pci->busId, "00000000:%02X:00.0", bus);
    snprintf(pci->busIdLegacy, sizeof pci->busIdLegacy, "0000:%02X:00.0", bus);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetDisplayActive(nvmlDevice_t device, nvmlEnableState_t *active)
{
    FIND_CARD(device, active);
    *active = card->drives_display ? NVML_FEATURE_ENABLED : NVML_FEATURE_DISABLED;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetDisplayMode(nvmlDevice_t device, nvmlEnableState_t *connected)
{
    return nvmlDeviceGetDisplayActive(device, connected);
}

nvmlReturn_t nvmlDeviceGetComputeMode(nvmlDevice_t device, nvmlComputeMode_t *mode)
{
    FIND_CARD(device, mode);
    *mode = card_has_fault(card, "exclusive") ? NVML_COMPUTEMODE_EXCLUSIVE_PROCESS
                                              : NVML_COMPUTEMODE_DEFAULT;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned int *current, unsigned int *pending)
{
    FIND_CARD(device, pending ? current : NULL);
    if (!card->instance_count)
        return NVML_ERROR_NOT_SUPPORTED;
    *current = *pending = NVML_DEVICE_MIG_ENABLE;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t device, unsigned int *count)
{
    FIND_CARD(device, count);
    *count = card->instance_count ? MOST_INSTANCES : 0;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t device, unsigned int index,
                                                 nvmlDevice_t *mig_device)
{
    FIND_CARD(device, mig_device);
    for (int i = card_count; i < handle_count; i++)
        if (cards[i]->parent == card->index && index-- == 0)
            return give_handle((nvmlDevice_t)&cards[i], mig_device);
    return NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlDeviceGetGpuInstanceId(nvmlDevice_t mig_device, unsigned int *id)
{
    FIND_CARD(mig_device, id);
    *id = (unsigned)card->instance;
    return card->instance ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
}

/* For each handle: whether it is registered, and how much of its file of Xids is past. */
struct nvmlEventSet_st {
    bool registered[MOST_CARDS];
    long offsets[MOST_CARDS];
};

nvmlReturn_t nvmlEventSetCreate(nvmlEventSet_t *set)
{
    nvmlReturn_t status = begin_call(set);
    if (status != NVML_SUCCESS)
        return status;
    *set = calloc(1, sizeof **set);
    return *set ? NVML_SUCCESS : NVML_ERROR_UNKNOWN;
}

nvmlReturn_t nvmlDeviceRegisterEvents(nvmlDevice_t device, unsigned long long types,
                                      nvmlEventSet_t set)
{
    FIND_CARD(device, set);
    if (types != nvmlEventTypeXidCriticalError || hardware_cards()->wsl || card->instance)
        return NVML_ERROR_NOT_SUPPORTED;
    ptrdiff_t place = (const struct card **)device - cards;
    set->registered[place] = true;
    while (card_next_xid(card, &set->offsets[place]))
        continue;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlEventSetWait_v2(nvmlEventSet_t set, nvmlEventData_t *data, unsigned int timeout_ms)
{
    nvmlReturn_t status = begin_call(set ? data : NULL);
    for (unsigned waited_ms = 0; status == NVML_SUCCESS; waited_ms++) {
        for (int i = 0; i < card_count; i++) {
            unsigned xid = set->registered[i] ? card_next_xid(cards[i], &set->offsets[i]) : 0;
            if (xid) {
                *data = (nvmlEventData_t){(nvmlDevice_t)&cards[i], nvmlEventTypeXidCriticalError,
                                          xid, ~0U, ~0U};
                return NVML_SUCCESS;
            }
        }
        if (waited_ms == timeout_ms)
            return NVML_ERROR_TIMEOUT;
        usleep(1000);
    }
    return status;
}

nvmlReturn_t nvmlEventSetFree(nvmlEventSet_t set)
{
    free(set);
    return NVML_SUCCESS;
}

/* What a card in MIG mode has in all is told only to the privileged. */
static nvmlReturn_t may_tell_memory(const struct card *card)
{
    if (hardware_cards()->unified)
        return NVML_ERROR_NOT_SUPPORTED;
    return card->instance_count ? NVML_ERROR_NO_PERMISSION : NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory)
{
    FIND_CARD(device, memory);
    if (may_tell_memory(card) != NVML_SUCCESS)
        return may_tell_memory(card);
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
    if (may_tell_memory(card) != NVML_SUCCESS)
        return may_tell_memory(card);
    memory->total = card->total_bytes;
    memory->reserved = RESERVED_MIB * MIB;
    memory->free = card_free_bytes(card);
    memory->used = memory->total - memory->reserved - memory->free;
    return NVML_SUCCESS;
}

/* Nothing computes here, so a card is as busy as its processes say, or else as it is full. */
nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *utilization)
{
    FIND_CARD(device, utilization);
    uint64_t usable = card->total_bytes - RESERVED_MIB * MIB;
    unsigned percent = (unsigned)((usable - card_free_bytes(card)) * 100 / usable);
    unsigned load = card_load_percent(card);
    *utilization = (nvmlUtilization_t){load ? load : percent, percent};
    return NVML_SUCCESS;
}

/* Heat and power rise in a straight line from an idle card's to a busy one's. */
static nvmlReturn_t give_by_load(nvmlDevice_t device, unsigned idle, unsigned busy, unsigned *out)
{
    nvmlUtilization_t load;
    nvmlReturn_t result =
        out ? nvmlDeviceGetUtilizationRates(device, &load) : NVML_ERROR_INVALID_ARGUMENT;
    if (result == NVML_SUCCESS)
        *out = idle + (busy - idle) * load.gpu / 100;
    return result;
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensor,
                                      unsigned *celsius)
{
    return give_by_load(device, 30, 80, sensor == NVML_TEMPERATURE_GPU ? celsius : NULL);
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned *milliwatts)
{
    return give_by_load(device, 20000, 220000, milliwatts);
}

static nvmlReturn_t give_processes(const struct card_user *users, size_t user_count,
                                   unsigned *count, nvmlProcessInfo_v2_t *processes)
{
    unsigned room = *count;
    *count = (unsigned)user_count;
    if (user_count > room)
        return NVML_ERROR_INSUFFICIENT_SIZE;
    if (user_count > 0 && !processes)
        return NVML_ERROR_INVALID_ARGUMENT;
    unsigned beyond_any_pid = hardware_has_fault("host-pids") ? 1U << 22 : 0;
    bool sizes_unknown = hardware_has_fault("no-process-memory") || hardware_cards()->wsl;
    for (size_t i = 0; i < user_count; i++)
        processes[i] = (nvmlProcessInfo_v2_t){
            .pid = (unsigned)users[i].pid + beyond_any_pid,
            .usedGpuMemory = sizes_unknown ? (uint64_t)NVML_VALUE_NOT_AVAILABLE : users[i].bytes,
            .gpuInstanceId = ~0U,
            .computeInstanceId = ~0U,
        };
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v2(nvmlDevice_t device, unsigned int *count,
                                                     nvmlProcessInfo_v2_t *processes)
{
    FIND_CARD(device, count);
    struct card_user *users = malloc(MOST_PROCESSES * sizeof *users);
    if (!users)
        return NVML_ERROR_UNKNOWN;
    size_t user_count =
        hardware_has_fault("no-processes") ? 0 : card_users(card, users, MOST_PROCESSES);
    nvmlReturn_t status = give_processes(users, user_count, count, processes);
    free(users);
    return status;
}

nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses_v2(nvmlDevice_t device, unsigned int *count,
                                                      nvmlProcessInfo_v2_t *processes)
{
    FIND_CARD(device, count);
    /* Process 1 stands in for the display server: it is always there and is nobody's job. */
    const struct card_user desktop = {1, DESKTOP_MIB * MIB};
    return give_processes(&desktop, card->drives_display, count, processes);
}
