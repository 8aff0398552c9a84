#include "sim/smi/readings.h"

#include <stdio.h>
#include <time.h>

#define MIB (1ULL << 20)

PRINTF(2, 3) static struct reading reading_of(nvmlReturn_t status, const char *pattern, ...)
{
    struct reading reading = {status};
    AUTO_FREE char *text = FORMAT_ARGUMENTS(pattern);
    snprintf(reading.text, sizeof reading.text, "%s", text);
    return reading;
}

/* Calls a function of NVML whose last argument is where it puts a number. */
#define NUMBER(name, ...)                                              \
    ({                                                                 \
        unsigned number_ = 0;                                          \
        nvmlReturn_t status_ = NVML_CALL(name, __VA_ARGS__, &number_); \
        reading_of(status_, "%u", number_);                            \
    })

/* Likewise where the last two are a buffer and its size. */
#define TEXT(name, ...)                                                                        \
    ({                                                                                         \
        struct reading reading_ = {0};                                                         \
        reading_.status = NVML_CALL(name, ##__VA_ARGS__, reading_.text, sizeof reading_.text); \
        reading_;                                                                              \
    })

static struct reading read_time(void)
{
    struct timespec now;
    char text[32];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(text, sizeof text, "%Y/%m/%d %H:%M:%S", localtime(&now.tv_sec));
    return reading_of(NVML_SUCCESS, "%s.%03ld", text, now.tv_nsec / 1000000);
}

static struct reading read_version(nvmlDevice_t handle, enum property property)
{
    int major = 0, minor = 0;
    if (property == CUDA_VERSION) {
        nvmlReturn_t status = NVML_CALL(nvmlSystemGetCudaDriverVersion_v2, &major);
        return reading_of(status, "%d.%d", major / 1000, major % 1000 / 10);
    }
    nvmlReturn_t status = NVML_CALL(nvmlDeviceGetCudaComputeCapability, handle, &major, &minor);
    return reading_of(status, "%d.%d", major, minor);
}

static struct reading read_bus_id(nvmlDevice_t handle)
{
    nvmlPciInfo_t pci = {0};
    nvmlReturn_t status = NVML_CALL(nvmlDeviceGetPciInfo_v3, handle, &pci);
    return reading_of(status, "%s", pci.busId);
}

static struct reading read_compute_mode(nvmlDevice_t handle)
{
    static const char *const names[] = {"Default", "Exclusive_Thread", "Prohibited",
                                        "Exclusive_Process"};
    nvmlComputeMode_t mode = NVML_COMPUTEMODE_DEFAULT;
    nvmlReturn_t status = NVML_CALL(nvmlDeviceGetComputeMode, handle, &mode);
    return reading_of(status, "%s", mode < COUNT(names) ? names[mode] : "Unknown");
}

static struct reading read_switch(nvmlDevice_t handle, enum property property)
{
    nvmlEnableState_t state = NVML_FEATURE_DISABLED, pending;
    unsigned mig = NVML_DEVICE_MIG_DISABLE, pending_mig;
    nvmlReturn_t status;
    if (property == DISPLAY_MODE)
        status = NVML_CALL(nvmlDeviceGetDisplayMode, handle, &state);
    else if (property == DISPLAY_ACTIVE)
        status = NVML_CALL(nvmlDeviceGetDisplayActive, handle, &state);
    else if (property == PERSISTENCE_MODE)
        status = NVML_CALL(nvmlDeviceGetPersistenceMode, handle, &state);
    else if (property == ECC_MODE)
        status = NVML_CALL(nvmlDeviceGetEccMode, handle, &state, &pending);
    else
        status = NVML_CALL(nvmlDeviceGetMigMode, handle, &mig, &pending_mig);
    return reading_of(status, "%s", state || mig ? "Enabled" : "Disabled");
}

static struct reading read_memory(nvmlDevice_t handle, enum property property)
{
    nvmlMemory_v2_t memory = {.version = nvmlMemory_v2};
    nvmlReturn_t status = NVML_CALL(nvmlDeviceGetMemoryInfo_v2, handle, &memory);
    unsigned long long bytes = property == MEMORY_TOTAL      ? memory.total
                               : property == MEMORY_RESERVED ? memory.reserved
                               : property == MEMORY_USED     ? memory.used
                                                             : memory.free;
    return reading_of(status, "%llu", bytes / MIB);
}

static struct reading read_utilization(nvmlDevice_t handle, enum property property)
{
    nvmlUtilization_t rates = {0};
    unsigned percent = 0, period_us;
    nvmlReturn_t status;
    if (property == ENCODER_UTILIZATION) {
        status = NVML_CALL(nvmlDeviceGetEncoderUtilization, handle, &percent, &period_us);
    } else if (property == DECODER_UTILIZATION) {
        status = NVML_CALL(nvmlDeviceGetDecoderUtilization, handle, &percent, &period_us);
    } else {
        status = NVML_CALL(nvmlDeviceGetUtilizationRates, handle, &rates);
        percent = property == GPU_UTILIZATION ? rates.gpu : rates.memory;
    }
    return reading_of(status, "%u", percent);
}

static struct reading read_performance_state(nvmlDevice_t handle)
{
    nvmlPstates_t state = NVML_PSTATE_0;
    nvmlReturn_t status = NVML_CALL(nvmlDeviceGetPerformanceState, handle, &state);
    return reading_of(status, "P%d", state);
}

static struct reading read_power(nvmlDevice_t handle, enum property property)
{
    unsigned milliwatts = 0;
    nvmlReturn_t status = property == POWER_DRAW
                              ? NVML_CALL(nvmlDeviceGetPowerUsage, handle, &milliwatts)
                              : NVML_CALL(nvmlDeviceGetEnforcedPowerLimit, handle, &milliwatts);
    return reading_of(status, "%.2f", milliwatts / 1000.0);
}

struct reading read_property(const struct device *device, enum property property)
{
    nvmlDevice_t handle = device->handle;
    switch (property) {
    case TIMESTAMP:
        return read_time();
    case DRIVER_VERSION:
        return TEXT(nvmlSystemGetDriverVersion);
    case CUDA_VERSION:
    case COMPUTE_CAPABILITY:
        return read_version(handle, property);
    case GPU_COUNT: {
        unsigned count = 0;
        nvmlReturn_t status = NVML_CALL(nvmlDeviceGetCount_v2, &count);
        return reading_of(status, "%u", count);
    }
    case INDEX:
        return NUMBER(nvmlDeviceGetIndex, handle);
    case NAME:
        return TEXT(nvmlDeviceGetName, handle);
    case SERIAL:
        return TEXT(nvmlDeviceGetSerial, handle);
    case UUID:
        return TEXT(nvmlDeviceGetUUID, handle);
    case BUS_ID:
        return read_bus_id(handle);
    case COMPUTE_MODE:
        return read_compute_mode(handle);
    case DISPLAY_MODE:
    case DISPLAY_ACTIVE:
    case PERSISTENCE_MODE:
    case ECC_MODE:
    case MIG_MODE:
        return read_switch(handle, property);
    case GPU_INSTANCE:
        return NUMBER(nvmlDeviceGetGpuInstanceId, handle);
    case COMPUTE_INSTANCE:
        return NUMBER(nvmlDeviceGetComputeInstanceId, handle);
    case MEMORY_TOTAL:
    case MEMORY_RESERVED:
    case MEMORY_USED:
    case MEMORY_FREE:
        return read_memory(handle, property);
    case GPU_UTILIZATION:
    case MEMORY_UTILIZATION:
    case ENCODER_UTILIZATION:
    case DECODER_UTILIZATION:
        return read_utilization(handle, property);
    case FAN_SPEED:
        return NUMBER(nvmlDeviceGetFanSpeed, handle);
    case TEMPERATURE:
        return NUMBER(nvmlDeviceGetTemperature, handle, NVML_TEMPERATURE_GPU);
    case PERFORMANCE_STATE:
        return read_performance_state(handle);
    case POWER_DRAW:
    case POWER_LIMIT:
        return read_power(handle, property);
    case GRAPHICS_CLOCK:
        return NUMBER(nvmlDeviceGetClockInfo, handle, NVML_CLOCK_GRAPHICS);
    case SM_CLOCK:
        return NUMBER(nvmlDeviceGetClockInfo, handle, NVML_CLOCK_SM);
    case MEMORY_CLOCK:
        return NUMBER(nvmlDeviceGetClockInfo, handle, NVML_CLOCK_MEM);
    case MAX_GRAPHICS_CLOCK:
        return NUMBER(nvmlDeviceGetMaxClockInfo, handle, NVML_CLOCK_GRAPHICS);
    case MAX_SM_CLOCK:
        return NUMBER(nvmlDeviceGetMaxClockInfo, handle, NVML_CLOCK_SM);
    case MAX_MEMORY_CLOCK:
        return NUMBER(nvmlDeviceGetMaxClockInfo, handle, NVML_CLOCK_MEM);
    }
    return (struct reading){NVML_ERROR_NOT_SUPPORTED};
}

struct reading read_process_memory(const struct listed_process *process)
{
    unsigned long long bytes = process->info.usedGpuMemory;
    bool is_known = bytes != (unsigned long long)NVML_VALUE_NOT_AVAILABLE;
    return reading_of(is_known ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED, "%llu", bytes / MIB);
}
