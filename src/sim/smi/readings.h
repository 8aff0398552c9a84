/* One figure or name of a device, as text, for both the table and the queries. */
#pragma once

#include "sim/smi/gpus.h"

enum property {
    TIMESTAMP,
    DRIVER_VERSION,
    CUDA_VERSION,
    GPU_COUNT,
    INDEX,
    NAME,
    SERIAL,
    UUID,
    BUS_ID,
    COMPUTE_CAPABILITY,
    COMPUTE_MODE,
    DISPLAY_MODE,
    DISPLAY_ACTIVE,
    PERSISTENCE_MODE,
    ECC_MODE,
    MIG_MODE,
    GPU_INSTANCE,
    COMPUTE_INSTANCE,
    MEMORY_TOTAL,
    MEMORY_RESERVED,
    MEMORY_USED,
    MEMORY_FREE,
    GPU_UTILIZATION,
    MEMORY_UTILIZATION,
    ENCODER_UTILIZATION,
    DECODER_UTILIZATION,
    FAN_SPEED,
    TEMPERATURE,
    PERFORMANCE_STATE,
    POWER_DRAW,
    POWER_LIMIT,
    GRAPHICS_CLOCK,
    SM_CLOCK,
    MEMORY_CLOCK,
    MAX_GRAPHICS_CLOCK,
    MAX_SM_CLOCK,
    MAX_MEMORY_CLOCK,
};

struct reading {
    nvmlReturn_t status;
    char text[NVML_DEVICE_NAME_V2_BUFFER_SIZE]; /* without a unit; valid only on NVML_SUCCESS */
};

struct reading read_property(const struct device *device, enum property property);
/* The process's GPU memory, in MiB. */
struct reading read_process_memory(const struct listed_process *process);
