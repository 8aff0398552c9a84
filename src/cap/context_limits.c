/* cuCtxSetLimit. A larger stack, heap or printf buffer takes memory that no allocation shows, and
 * a stack can take gigabytes. What can be worked out beforehand must fit in the lot; what the
 * driver really took is then measured, and counts as the context's overhead. */
#include "cap/budget.h"
#include "cap/contexts.h"

static bool takes_memory(CUlimit limit)
{
    return limit == CU_LIMIT_STACK_SIZE || limit == CU_LIMIT_PRINTF_FIFO_SIZE ||
           limit == CU_LIMIT_MALLOC_HEAP_SIZE || limit == CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH ||
           limit == CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT;
}

/* What raising the limit by `increase` is expected to take; 0 where NVIDIA does not say. */
static int64_t expected_bytes(CUlimit limit, size_t increase, CUdevice device)
{
    if (limit == CU_LIMIT_PRINTF_FIFO_SIZE || limit == CU_LIMIT_MALLOC_HEAP_SIZE)
        return bounded_product(increase, 1);
    if (limit != CU_LIMIT_STACK_SIZE)
        return 0;
    int multiprocessors = 0, threads = 0;
    DRIVER(cuDeviceGetAttribute, &multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
           device);
    DRIVER(cuDeviceGetAttribute, &threads, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR,
           device);
    return bounded_product(increase, (uint64_t)multiprocessors * (uint64_t)threads);
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value)
{
    HOOK(cuCtxSetLimit);
    CUcontext context;
    CUdevice device;
    size_t before;
    if (!call.outermost || !takes_memory(limit) || !context_current(&context, &device) ||
        DRIVER(cuCtxGetLimit, &before, limit) != CUDA_SUCCESS || value == before)
        return next(limit, value);
    bool raises = value > before;
    struct reservation reservation;
    if (!budget_reserve(device, raises ? expected_bytes(limit, value - before, device) : 0,
                        &reservation))
        return CUDA_ERROR_OUT_OF_MEMORY;
    CUresult result = next(limit, value);
    account_end_call(&reservation, (struct figures){0});
    budget_report_denial(&reservation, result);
    if (result == CUDA_SUCCESS && raises && !budget_measure_and_verify(device)) {
        DRIVER(cuCtxSetLimit, limit, before);
        result = CUDA_ERROR_OUT_OF_MEMORY;
    }
    if (!raises || result != CUDA_SUCCESS)
        account_note_change(device);
    return result;
}
