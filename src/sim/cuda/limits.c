/* A context's limits. A larger stack takes memory at once, for every thread that the card can run.
 * The heap takes none, since a real one is made by the first kernel that calls malloc(). */

#include "sim/cuda/driver.h"

#define LARGEST_STACK_BYTES ((size_t)512 << 10)

uint64_t context_stack_bytes(CUcontext context)
{
    int multiprocessors = 0;
    if (context->stack_bytes <= DEFAULT_STACK_BYTES)
        return 0;
    cuDeviceGetAttribute(&multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
                         context->device);
    return (context->stack_bytes - DEFAULT_STACK_BYTES) * (uint64_t)multiprocessors *
           THREADS_PER_MULTIPROCESSOR;
}

static CUresult resize_stack(CUcontext context, size_t bytes)
{
    if (bytes > LARGEST_STACK_BYTES)
        return CUDA_ERROR_INVALID_VALUE;
    struct CUctx_st resized = {context->device, .stack_bytes = bytes};
    uint64_t before = context_stack_bytes(context), after = context_stack_bytes(&resized);
    if (after <= before)
        card_refund(context->card, before - after, true);
    else if (!card_charge(context->card, after - before, true))
        return CUDA_ERROR_OUT_OF_MEMORY;
    context->stack_bytes = bytes;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value)
{
    ENTER_CONTEXT();
    if (limit == CU_LIMIT_STACK_SIZE)
        return resize_stack(context, value);
    if (limit != CU_LIMIT_MALLOC_HEAP_SIZE)
        return CUDA_ERROR_UNSUPPORTED_LIMIT;
    context->heap_bytes = value;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetLimit(size_t *value, CUlimit limit)
{
    ENTER_CONTEXT();
    if (!value)
        return CUDA_ERROR_INVALID_VALUE;
    if (limit != CU_LIMIT_STACK_SIZE && limit != CU_LIMIT_MALLOC_HEAP_SIZE)
        return CUDA_ERROR_UNSUPPORTED_LIMIT;
    *value = limit == CU_LIMIT_STACK_SIZE ? context->stack_bytes : context->heap_bytes;
    return CUDA_SUCCESS;
}

REGISTER_PROC(cuCtxSetLimit, cuCtxSetLimit, 3010);
REGISTER_PROC(cuCtxGetLimit, cuCtxGetLimit, 3010);
