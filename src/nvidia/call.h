/* What the files that call NVIDIA's libraries share. */
#pragma once

#include <dlfcn.h>

#include "nvidia/gpu.h"
#include "nvidia/nvml.h"

struct nvidia {
    void *library;
    bool attaches_on_demand;  /* it came from nvidia_open_unattached() */
    bool attached[MOST_GPUS]; /* NVML has the card's node open */
    bool identified[MOST_GPUS];
    nvmlEventSet_t events[MOST_GPUS];
};

/* Gets NVML's handle for a card, which makes NVML open the card. Returns false if it is lost. */
bool nvidia_handle(struct nvidia *nvidia, size_t card, const struct gpu *gpu, nvmlDevice_t *device);

/* Calls a function of a library, or evaluates to `missing` if an old driver lacks it. */
#define CALL(library, missing, name, ...)                      \
    ({                                                         \
        __typeof__(&(name)) function_ = dlsym(library, #name); \
        function_ ? function_(__VA_ARGS__) : (missing);        \
    })
#define NVML(name, ...) CALL(nvidia->library, NVML_ERROR_FUNCTION_NOT_FOUND, name, __VA_ARGS__)
