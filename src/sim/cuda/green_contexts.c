/* Green contexts. Each retains its device's primary context, which owns whatever is allocated in
 * it. Multiprocessors are not divided, so every resource is the whole device. */

#include <stdlib.h>

#include "sim/cuda/driver.h"

/* A made-up figure: NVIDIA gives none. */
#define GREEN_CONTEXT_BYTES (4 * MIB)

/* Never freed, like any context. */
struct CUgreenCtx_st {
    struct CUctx_st context;
};

/* The start of NVIDIA's structure, which is all that is filled in. */
struct CUdevResource_st {
    CUdevResourceType type;
    unsigned char padding[92];
    int multiprocessors;
};

static struct CUdevResourceDesc_st {
    char unused;
} whole_device;

CUresult cuDeviceGetDevResource(CUdevice device, CUdevResource *resource, CUdevResourceType type)
{
    ENTER();
    if (!resource || type != CU_DEV_RESOURCE_TYPE_SM)
        return CUDA_ERROR_INVALID_VALUE;
    *resource = (CUdevResource){type};
    return cuDeviceGetAttribute(&resource->multiprocessors,
                                CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device);
}

CUresult cuDevResourceGenerateDesc(CUdevResourceDesc *description, CUdevResource *resources,
                                   unsigned count)
{
    ENTER();
    if (!description || !resources || !count)
        return CUDA_ERROR_INVALID_VALUE;
    *description = &whole_device;
    return CUDA_SUCCESS;
}

CUresult cuGreenCtxCreate(CUgreenCtx *green, CUdevResourceDesc description, CUdevice device,
                          unsigned flags)
{
    ENTER();
    if (!green || description != &whole_device || flags != CU_GREEN_CTX_DEFAULT_STREAM)
        return CUDA_ERROR_INVALID_VALUE;
    CUcontext primary;
    TRY(cuDevicePrimaryCtxRetain(&primary, device));
    CUgreenCtx created = malloc(sizeof *created);
    if (!created || !card_charge(primary->card, GREEN_CONTEXT_BYTES, true)) {
        free(created);
        cuDevicePrimaryCtxRelease(device);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    created->context = (struct CUctx_st){device, primary->card, true, .primary = primary};
    *green = created;
    return CUDA_SUCCESS;
}

CUresult cuCtxFromGreenCtx(CUcontext *context, CUgreenCtx green)
{
    ENTER();
    if (!context || !green)
        return CUDA_ERROR_INVALID_VALUE;
    *context = &green->context;
    return green->context.active ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult cuGreenCtxDestroy(CUgreenCtx green)
{
    ENTER();
    CUcontext context;
    TRY(cuCtxFromGreenCtx(&context, green));
    context->active = false;
    card_refund(context->card, GREEN_CONTEXT_BYTES, true);
    return cuDevicePrimaryCtxRelease(context->device);
}

REGISTER_PROC(cuDeviceGetDevResource, cuDeviceGetDevResource, 12040);
REGISTER_PROC(cuDevResourceGenerateDesc, cuDevResourceGenerateDesc, 12040);
REGISTER_PROC(cuGreenCtxCreate, cuGreenCtxCreate, 12040);
REGISTER_PROC(cuCtxFromGreenCtx, cuCtxFromGreenCtx, 12040);
REGISTER_PROC(cuGreenCtxDestroy, cuGreenCtxDestroy, 12040);
