#include "nvidia/client.h"

#include <errno.h>

#include "nvidia/call.h"
#include "nvidia/cuda.h"

#define CUDA(name, ...) \
    CALL(dlopen(CUDA_LIBRARY, RTLD_NOW), CUDA_ERROR_NOT_FOUND, name, __VA_ARGS__)
#define MUST(name, ...) succeeded(#name, CUDA(name, __VA_ARGS__), err)

enum {
    TEST_BYTES = 1 << 20,
    TEST_PATTERN = 0xa5,
    /* From 714 to 718, the GPU has failed while running code, which here is the driver's own. */
    FIRST_EXECUTION_ERROR = 714,
};

/* Others, such as a lack of memory, a mismatch of versions or an error of MPS, are not. */
static bool can_be_fault_of_gpu(CUresult result)
{
    return result == CUDA_ERROR_DEVICE_UNAVAILABLE || result == CUDA_ERROR_NO_DEVICE ||
           result == CUDA_ERROR_INVALID_DEVICE || result == CUDA_ERROR_ECC_UNCORRECTABLE ||
           result == CUDA_ERROR_ILLEGAL_ADDRESS || result == CUDA_ERROR_UNKNOWN ||
           ((int)result >= FIRST_EXECUTION_ERROR && result <= CUDA_ERROR_LAUNCH_FAILED);
}

static bool succeeded(const char *call, CUresult result, struct error *err)
{
    if (!result)
        return true;
    const char *name = NULL;
    CUDA(cuGetErrorName, result, &name);
    error_set(err, "%s fails with %s", call, name ? name : "an unknown error");
    err->number = can_be_fault_of_gpu(result) ? EIO : 0;
    return false;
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

bool nvidia_client_test_memory(struct error *err)
{
    uint64_t address = 0;
    AUTO_FREE unsigned char *copy = allocate(TEST_BYTES, 1);
    if (!nvidia_client_fill(TEST_BYTES, TEST_PATTERN, &address, err) ||
        !nvidia_client_read(address, TEST_BYTES, copy, err))
        return false;
    for (size_t i = 0; i < TEST_BYTES; i++)
        if (copy[i] != TEST_PATTERN) {
            error_set(err, "its memory does not keep what is written to it");
            err->number = EIO;
            return false;
        }
    return true;
}
