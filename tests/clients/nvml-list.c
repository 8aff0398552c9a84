/* Lists what NVML shows, on simulated and real cards alike. Sizes are in MiB.
 *
 *     nvml-list              INDEX UUID MINOR TOTAL RESERVED USED USED_V1 DISPLAY, or INDEX lost
 *     nvml-list processes    INDEX PID USED, with "unknown" where the driver cannot tell */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "nvidia/nvml.h"

static void require(const char *call, nvmlReturn_t result)
{
    if (result == NVML_SUCCESS)
        return;
    fprintf(stderr, "nvml-list: %s: %s (%d)\n", call, nvmlErrorString(result), result);
    exit(1);
}

#define CALL(function, ...) require(#function, function(__VA_ARGS__))

static void print_card(unsigned index, nvmlDevice_t device)
{
    char uuid[NVML_DEVICE_UUID_V2_BUFFER_SIZE];
    unsigned minor;
    nvmlMemory_t old;
    nvmlMemory_v2_t memory = {.version = nvmlMemory_v2};
    nvmlEnableState_t display = NVML_FEATURE_DISABLED;
    CALL(nvmlDeviceGetUUID, device, uuid, sizeof uuid);
    CALL(nvmlDeviceGetMinorNumber, device, &minor);
    CALL(nvmlDeviceGetMemoryInfo, device, &old);
    CALL(nvmlDeviceGetMemoryInfo_v2, device, &memory);
    nvmlDeviceGetDisplayActive(device, &display);
    printf("%u %s %u %llu %llu %llu %llu %d\n", index, uuid, minor, memory.total >> 20,
           memory.reserved >> 20, memory.used >> 20, old.used >> 20, display);
}

static void print_processes(unsigned index, nvmlDevice_t device)
{
    nvmlProcessInfo_v2_t processes[1024];
    unsigned count = sizeof processes / sizeof processes[0];
    CALL(nvmlDeviceGetComputeRunningProcesses_v2, device, &count, processes);
    for (unsigned i = 0; i < count; i++)
        if (processes[i].usedGpuMemory == (unsigned long long)NVML_VALUE_NOT_AVAILABLE)
            printf("%u %u unknown\n", index, processes[i].pid);
        else
            printf("%u %u %llu\n", index, processes[i].pid, processes[i].usedGpuMemory >> 20);
}

int main(int argc, char **argv)
{
    int by_process = argc > 1 && strcmp(argv[1], "processes") == 0;
    unsigned count;
    require("nvmlInit_v2", nvmlInit_v2());
    CALL(nvmlDeviceGetCount_v2, &count);
    for (unsigned index = 0; index < count; index++) {
        nvmlDevice_t device;
        nvmlReturn_t result = nvmlDeviceGetHandleByIndex_v2(index, &device);
        if (result == NVML_ERROR_GPU_IS_LOST) {
            printf("%u lost\n", index);
            continue;
        }
        require("nvmlDeviceGetHandleByIndex_v2", result);
        (by_process ? print_processes : print_card)(index, device);
    }
    return 0;
}
