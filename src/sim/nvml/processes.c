/* The processes that hold a card's memory. */

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "sim/nvml/handles.h"

static unsigned listed_pid(const struct card_user *user)
{
    unsigned beyond_any_pid = hardware_has_fault("host-pids") ? 1U << 22 : 0;
    return (unsigned)user->pid + beyond_any_pid;
}

static nvmlReturn_t give_processes(const struct card *card, const struct card_user *users,
                                   size_t user_count, unsigned *count,
                                   nvmlProcessInfo_v2_t *processes)
{
    unsigned room = *count;
    *count = (unsigned)user_count;
    if (user_count > room)
        return NVML_ERROR_INSUFFICIENT_SIZE;
    if (user_count > 0 && !processes)
        return NVML_ERROR_INVALID_ARGUMENT;
    bool sizes_unknown = hardware_has_fault("no-process-memory") || hardware_cards()->wsl;
    for (size_t i = 0; i < user_count; i++)
        processes[i] = (nvmlProcessInfo_v2_t){
            .pid = listed_pid(&users[i]),
            .usedGpuMemory = sizes_unknown ? (uint64_t)NVML_VALUE_NOT_AVAILABLE : users[i].bytes,
            .gpuInstanceId = card->instance ? (unsigned)card->instance : ~0U,
            .computeInstanceId = card->instance ? 0 : ~0U,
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
    nvmlReturn_t status = give_processes(card, users, user_count, count, processes);
    free(users);
    return status;
}

nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses_v2(nvmlDevice_t device, unsigned int *count,
                                                      nvmlProcessInfo_v2_t *processes)
{
    FIND_CARD(device, count);
    /* Process 1 stands in for the display server: it is always there and is nobody's job. */
    const struct card_user desktop = {1, DESKTOP_MIB * MIB};
    return give_processes(card, &desktop, card->drives_display, count, processes);
}

/* In current drivers the _v3 calls have the record of the _v2 calls. */
nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned int *count,
                                                     nvmlProcessInfo_v2_t *processes)
{
    return nvmlDeviceGetComputeRunningProcesses_v2(device, count, processes);
}

nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses_v3(nvmlDevice_t device, unsigned int *count,
                                                      nvmlProcessInfo_v2_t *processes)
{
    return nvmlDeviceGetGraphicsRunningProcesses_v2(device, count, processes);
}

/* As with the real driver, a process that has not computed has no sample. */
nvmlReturn_t nvmlDeviceGetProcessUtilization(nvmlDevice_t device,
                                             nvmlProcessUtilizationSample_t *samples,
                                             unsigned int *count, unsigned long long since_us)
{
    FIND_CARD(device, count);
    if (card->instance || card->instance_count || hardware_has_fault("no-processes"))
        return NVML_ERROR_NOT_SUPPORTED;
    struct card_user *users = malloc(MOST_PROCESSES * sizeof *users);
    if (!users)
        return NVML_ERROR_UNKNOWN;
    size_t user_count = card_users(card, users, MOST_PROCESSES);
    unsigned room = samples ? *count : 0;
    *count = 0;
    for (const struct card_user *user = users; user < users + user_count; user++)
        if (!user->is_idle && ++*count <= room)
            samples[*count - 1] = (nvmlProcessUtilizationSample_t){
                listed_pid(user), since_us + 1, user->load_percent ? user->load_percent : 1};
    free(users);
    return *count > room ? NVML_ERROR_INSUFFICIENT_SIZE
           : *count      ? NVML_SUCCESS
                         : NVML_ERROR_NOT_FOUND;
}

/* The name is the first word of the command line, cropped to fit. */
nvmlReturn_t nvmlSystemGetProcessName(unsigned int pid, char *name, unsigned int length)
{
    NVML_TRY(begin_call(length ? name : NULL));
    char path[sizeof "/proc/4294967295/cmdline"];
    snprintf(path, sizeof path, "/proc/%u/cmdline", pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NVML_ERROR_NOT_FOUND;
    ssize_t size = read(fd, name, length - 1);
    close(fd);
    name[size > 0 ? size : 0] = '\0';
    return size < 0 ? NVML_ERROR_NOT_FOUND : NVML_SUCCESS;
}
