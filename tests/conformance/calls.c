/* The calls to the driver that several experiments make. */

#include <inttypes.h>
#include <stdio.h>

#include "probe.h"

enum {
    TOLERANCE_MIB = 64,
    MOST_PROCESSES = 1024,
};

void *driver_library(const char *name)
{
    void *library = dlopen(name, RTLD_NOW);
    if (!library)
        untried("%s cannot be loaded", name);
    return library;
}

void need(const char *call, int result)
{
    if (result != 0)
        untried("%s gave error %d", call, result);
}

void need_several_cards(void)
{
    if (card->count < 2)
        untried("there is only one card");
}

void need_cuda_version(int version)
{
    int present = 0;
    NEED_CU(cuDriverGetVersion, &present);
    if (present < version)
        untried("it needs CUDA %d.%d", version / 1000, version % 1000 / 10);
}

const char *start_cuda(void)
{
    static char text[TEXT_SIZE];
    int count = 0;
    CUresult result = CU(cuInit, 0);
    if (result == CUDA_SUCCESS)
        result = CU(cuDeviceGetCount, &count);
    if (result != CUDA_SUCCESS)
        snprintf(text, sizeof text, "error %d", result);
    else if (count > 1 && count == (int)card->count)
        return "all devices";
    else
        snprintf(text, sizeof text, "%d device%s", count, plural(count));
    return text;
}

void open_cuda(void)
{
    setenv("CUDA_VISIBLE_DEVICES", card->uuid, 1);
    NEED_CU(cuInit, 0);
}

void open_context(void)
{
    CUcontext context = NULL;
    open_cuda();
    NEED_CU(cuDevicePrimaryCtxRetain, &context, 0);
    NEED_CU(cuCtxSetCurrent, context);
}

nvmlDevice_t nvml_card(void)
{
    static nvmlDevice_t handle;
    if (!handle) {
        NEED_ML(nvmlInit_v2);
        NEED_ML(nvmlDeviceGetHandleByUUID, card->uuid, &handle);
    }
    return handle;
}

char *uuid_of_device(CUdevice device)
{
    CUuuid uuid = {0};
    NEED_CU(cuDeviceGetUuid, &uuid, device);
    AUTO(buffer) text = {0};
    buffer_add_text(&text, "GPU");
    for (size_t i = 0; i < sizeof uuid.bytes; i++) {
        bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        buffer_printf(&text, "%s%02x", starts_group ? "-" : "", (unsigned char)uuid.bytes[i]);
    }
    return buffer_take(&text);
}

CUdeviceptr allocate_piece(void)
{
    CUdeviceptr address = 0;
    NEED_CU(cuMemAlloc_v2, &address, BYTES(PIECE_MIB));
    return address;
}

void need_room_for_managed_memory(void)
{
    size_t free_bytes = 0, total_bytes = 0;
    NEED_CU(cuMemGetInfo_v2, &free_bytes, &total_bytes);
    if (free_bytes < 2 * BYTES(PIECE_MIB))
        untried("the card is nearly full");
}

void write_piece(CUdeviceptr address)
{
    NEED_CU(cuMemsetD8_v2, address, 1, BYTES(PIECE_MIB));
    NEED_CU(cuCtxSynchronize);
}

int64_t card_used_mib(void)
{
    nvmlMemory_t memory = {0};
    NEED_ML(nvmlDeviceGetMemoryInfo, nvml_card(), &memory);
    return (int64_t)(memory.used >> 20);
}

int64_t process_used_mib(pid_t pid)
{
    static nvmlProcessInfo_v2_t processes[MOST_PROCESSES];
    unsigned count = COUNT(processes);
    NEED_ML(nvmlDeviceGetComputeRunningProcesses_v2, nvml_card(), &count, processes);
    for (unsigned i = 0; i < count; i++)
        if (processes[i].pid == (unsigned)pid &&
            processes[i].usedGpuMemory != (unsigned long long)NVML_VALUE_NOT_AVAILABLE)
            return (int64_t)(processes[i].usedGpuMemory >> 20);
    return -1;
}

void answer_piece_counted(const char *name, int64_t growth_mib)
{
    bool counted = imaxabs(growth_mib - PIECE_MIB) <= TOLERANCE_MIB;
    if (counted || imaxabs(growth_mib) <= TOLERANCE_MIB)
        answer_yes_no(name, counted);
    else
        answer(name, "untried: %d MiB changed the figure by %" PRId64 " MiB", PIECE_MIB,
               growth_mib);
}
