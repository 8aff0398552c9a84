#include "nvidia/client.h"

#include "nvidia/call.h"
#include "nvidia/cuda.h"

#define CUDA(name, ...) \
    CALL(dlopen(CUDA_LIBRARY, RTLD_NOW), CUDA_ERROR_NOT_FOUND, name, __VA_ARGS__)
#define MUST(name, ...) succeeded(#name, CUDA(name, __VA_ARGS__), err)

static bool succeeded(const char *call, CUresult result, struct error *err)
{
    const char *name = NULL;
    if (result)
        CUDA(cuGetErrorName, result, &name);
    return !result || error_set(err, "%s fails with %s", call, name ? name : "an unknown error");
}

static bool start(struct error *err)
{
    return dlopen(CUDA_LIBRARY, RTLD_NOW) ? MUST(cuInit, 0)
                                          : error_set(err, "there is no " CUDA_LIBRARY);
}

bool nvidia_client_count_gpus(int *count, struct error *err)
{
    return start(err) && MUST(cuDeviceGetCount, count);
}

bool nvidia_client_fill(size_t bytes, unsigned char value, uint64_t *address, struct error *err)
{
    CUdeviceptr memory = 0;
    bool filled = start(err) && MUST(cuCtxCreate_v2, &(CUcontext){0}, 0, 0) &&
                  MUST(cuMemAlloc_v2, &memory, bytes) && MUST(cuMemsetD8_v2, memory, value, bytes);
    *address = memory;
    return filled;
}

bool nvidia_client_read(uint64_t address, size_t bytes, void *copy, struct error *err)
{
    return MUST(cuMemcpyDtoH_v2, copy, address, bytes);
}

bool nvidia_client_total_bytes(size_t *bytes, struct error *err)
{
    return MUST(cuMemGetInfo_v2, &(size_t){0}, bytes);
}

bool nvidia_client_is_refused(size_t bytes)
{
    return CUDA(cuMemAlloc_v2, &(CUdeviceptr){0}, bytes) == CUDA_ERROR_OUT_OF_MEMORY;
}
