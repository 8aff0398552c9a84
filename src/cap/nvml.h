/* The way from a hook to the real NVML. It works as driver.h does for CUDA. */
#pragma once

#include "cap/driver.h"

#define NVML_LIBRARY "libnvidia-ml.so.1"

#pragma GCC visibility push(default)
#include "nvidia/nvml.h"
#pragma GCC visibility pop

#define HOOKED_NVML_FUNCTIONS(X)     \
    X(nvmlInit)                      \
    X(nvmlDeviceGetCount)            \
    X(nvmlDeviceGetCount_v2)         \
    X(nvmlDeviceGetHandleByIndex)    \
    X(nvmlDeviceGetHandleByIndex_v2) \
    X(nvmlDeviceGetMemoryInfo)       \
    X(nvmlDeviceGetMemoryInfo_v2)

#define OTHER_NVML_FUNCTIONS(X) \
    X(nvmlDeviceGetUUID)        \
    X(nvmlDeviceGetHandleByUUID)

enum nvml_function {
    HOOKED_NVML_FUNCTIONS(OTHER_ID) NVML_HOOKED_COUNT,
    NVML_LAST_HOOKED = NVML_HOOKED_COUNT - 1,
    OTHER_NVML_FUNCTIONS(OTHER_ID) NVML_FUNCTION_COUNT
};

const char *nvml_function_name(enum nvml_function function);
/* Whether the program has loaded NVML. */
bool nvml_is_loaded(void);
/* NVML's own function, or NULL. Loads NVML if need be. */
void *nvml_function(enum nvml_function function);
struct call nvml_call_begin(enum nvml_function function);

/* Opens a hook: declares `call`, and `next`, the function to pass the call to. */
#define NVML_HOOK(name)                                                                     \
    __attribute__((cleanup(call_end))) const struct call call = nvml_call_begin(ID_##name); \
    __typeof__(name) *const next = (__typeof__(name) *)call.next;                           \
    if (!next)                                                                              \
    return NVML_ERROR_FUNCTION_NOT_FOUND

/* Calls NVML itself. */
#define NVML(name, ...)                                                             \
    ({                                                                              \
        __typeof__(name) *function_ = (__typeof__(name) *)nvml_function(ID_##name); \
        function_ ? function_(__VA_ARGS__) : NVML_ERROR_FUNCTION_NOT_FOUND;         \
    })
