/* Contexts. Each active one costs CONTEXT_MIB, and takes its memory with it when it ends. */

#include <stdlib.h>

#include "nvidia/cuda_gl.h"
#include "sim/cuda/driver.h"

enum {
    DEEPEST_STACK = 64
};

static struct CUctx_st primaries[MOST_CARDS];
static _Thread_local CUcontext stack[DEEPEST_STACK];
static _Thread_local int depth;

CUresult context_current(CUcontext *context)
{
    if (depth == 0)
        return CUDA_ERROR_INVALID_CONTEXT;
    *context = stack[depth - 1];
    if ((*context)->active && (*context)->primary)
        *context = (*context)->primary;
    return (*context)->active ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

static CUresult activate(CUcontext context, CUdevice device)
{
    context->device = device;
    context->stack_bytes = DEFAULT_STACK_BYTES;
    context->heap_bytes = DEFAULT_HEAP_BYTES;
    context->card = device_card(device);
    if (!context->card)
        return CUDA_ERROR_INVALID_DEVICE;
    if (card_is_lost(context->card) || card_has_fault(context->card, "broken") ||
        !card_take_exclusive(context->card))
        return CUDA_ERROR_DEVICE_UNAVAILABLE;
    TRY(work_add_context());
    hardware_delay(140);
    context->active = card_charge(context->card, context_bytes(), true);
    if (!context->active)
        return CUDA_ERROR_OUT_OF_MEMORY;
    const char *load = getenv("GPULOT_SIM_LOAD");
    if (load)
        card_set_load(context->card, (unsigned)strtoul(load, NULL, 10));
    return CUDA_SUCCESS;
}

static void deactivate(CUcontext context)
{
    while (!LIST_EMPTY(&context->blocks))
        block_free(LIST_FIRST(&context->blocks));
    if (context->active)
        card_refund(context->card, context_bytes() + context_stack_bytes(context), true);
    context->active = false;
}

CUresult cuCtxCreate_v2(CUcontext *context, unsigned flags, CUdevice device)
{
    (void)flags;
    ENTER();
    if (!context)
        return CUDA_ERROR_INVALID_VALUE;
    CUcontext created = depth < DEEPEST_STACK ? calloc(1, sizeof *created) : NULL;
    CUresult status = created ? activate(created, device) : CUDA_ERROR_OUT_OF_MEMORY;
    if (status == CUDA_SUCCESS)
        *context = stack[depth++] = created;
    else
        free(created);
    return status;
}

CUresult cuCtxCreate_v3(CUcontext *context, CUexecAffinityParam *affinities, int count,
                        unsigned flags, CUdevice device)
{
    (void)affinities, (void)count;
    return cuCtxCreate_v2(context, flags, device);
}

CUresult cuCtxCreate_v4(CUcontext *context, CUctxCreateParams *parameters, unsigned flags,
                        CUdevice device)
{
    (void)parameters;
    return cuCtxCreate_v2(context, flags, device);
}

CUresult cuGLCtxCreate_v2(CUcontext *context, unsigned flags, CUdevice device)
{
    return cuCtxCreate_v2(context, flags, device);
}

CUresult cuCtxDestroy_v2(CUcontext context)
{
    ENTER();
    if (!context)
        return CUDA_ERROR_INVALID_VALUE;
    if (!context->active || context->primary || context == &primaries[context->device])
        return CUDA_ERROR_INVALID_CONTEXT;
    deactivate(context);
    depth -= depth > 0 && stack[depth - 1] == context;
    return CUDA_SUCCESS;
}

CUresult cuCtxDestroy(CUcontext context)
{
    return cuCtxDestroy_v2(context);
}

CUresult cuCtxDetach(CUcontext context)
{
    return cuCtxDestroy_v2(context);
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
    ENTER();
    if (!context)
        return CUDA_ERROR_INVALID_VALUE;
    *context = depth > 0 ? stack[depth - 1] : NULL;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context)
{
    ENTER();
    depth -= depth > 0;
    if (context)
        stack[depth++] = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext context)
{
    ENTER();
    if (!context || depth == DEEPEST_STACK)
        return context ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_INVALID_VALUE;
    stack[depth++] = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent_v2(CUcontext *context)
{
    ENTER();
    if (depth == 0)
        return CUDA_ERROR_INVALID_CONTEXT;
    depth--;
    if (context)
        *context = stack[depth];
    return CUDA_SUCCESS;
}

/* Since CUDA 13 these two take a context, or NULL for the current one. */
CUresult cuCtxGetDevice_v2(CUdevice *device, CUcontext context);
CUresult cuCtxSynchronize_v2(CUcontext context);

CUresult cuCtxGetDevice_v2(CUdevice *device, CUcontext context)
{
    ENTER();
    if (!context)
        TRY(context_current(&context));
    if (!device)
        return CUDA_ERROR_INVALID_VALUE;
    *device = context->device;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    return cuCtxGetDevice_v2(device, NULL);
}

CUresult cuCtxSynchronize_v2(CUcontext context)
{
    ENTER();
    if (!context)
        TRY(context_current(&context));
    return card_is_lost(context->card) ? CUDA_ERROR_UNKNOWN : work_synchronize();
}

CUresult cuCtxSynchronize(void)
{
    return cuCtxSynchronize_v2(NULL);
}

/* Enters the driver and declares `primary`, or returns if there is no such device. */
#define ENTER_PRIMARY(device)             \
    ENTER();                              \
    if (!device_card(device))             \
        return CUDA_ERROR_INVALID_DEVICE; \
    CUcontext primary = &primaries[device]

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    ENTER_PRIMARY(device);
    if (!context)
        return CUDA_ERROR_INVALID_VALUE;
    if (!primary->active)
        TRY(activate(primary, device));
    primary->retained++;
    *context = primary;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device)
{
    ENTER_PRIMARY(device);
    if (primary->retained == 0)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (--primary->retained == 0)
        deactivate(primary);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device)
{
    return cuDevicePrimaryCtxRelease_v2(device);
}

/* Those who retained the context must still release it. */
CUresult cuDevicePrimaryCtxReset_v2(CUdevice device)
{
    ENTER_PRIMARY(device);
    deactivate(primary);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset(CUdevice device)
{
    return cuDevicePrimaryCtxReset_v2(device);
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active)
{
    ENTER_PRIMARY(device);
    if (!flags || !active)
        return CUDA_ERROR_INVALID_VALUE;
    *flags = 0;
    *active = primary->active;
    return CUDA_SUCCESS;
}

REGISTER_PROC(cuCtxCreate, cuCtxCreate_v2, 3020);
REGISTER_PROC(cuCtxCreate, cuCtxCreate_v3, 11040);
REGISTER_PROC(cuCtxCreate, cuCtxCreate_v4, 12050);
REGISTER_PROC(cuCtxDestroy, cuCtxDestroy, 2000);
REGISTER_PROC(cuCtxDestroy, cuCtxDestroy_v2, 4000);
REGISTER_PROC(cuCtxDetach, cuCtxDetach, 2000);
REGISTER_PROC(cuCtxGetCurrent, cuCtxGetCurrent, 4000);
REGISTER_PROC(cuCtxSetCurrent, cuCtxSetCurrent, 4000);
REGISTER_PROC(cuCtxPushCurrent, cuCtxPushCurrent_v2, 4000);
REGISTER_PROC(cuCtxPopCurrent, cuCtxPopCurrent_v2, 4000);
REGISTER_PROC(cuCtxGetDevice, cuCtxGetDevice, 2000);
REGISTER_PROC(cuCtxGetDevice, cuCtxGetDevice_v2, 13000);
REGISTER_PROC(cuCtxSynchronize, cuCtxSynchronize, 2000);
REGISTER_PROC(cuCtxSynchronize, cuCtxSynchronize_v2, 13000);
REGISTER_PROC(cuDevicePrimaryCtxRetain, cuDevicePrimaryCtxRetain, 7000);
REGISTER_PROC(cuDevicePrimaryCtxRelease, cuDevicePrimaryCtxRelease, 7000);
REGISTER_PROC(cuDevicePrimaryCtxRelease, cuDevicePrimaryCtxRelease_v2, 11000);
REGISTER_PROC(cuDevicePrimaryCtxReset, cuDevicePrimaryCtxReset, 7000);
REGISTER_PROC(cuDevicePrimaryCtxReset, cuDevicePrimaryCtxReset_v2, 11000);
REGISTER_PROC(cuDevicePrimaryCtxGetState, cuDevicePrimaryCtxGetState, 7000);
