/* Streams, and kernels that do nothing. */

#include "sim/cuda/streams.h"

#include <stdlib.h>

#include "sim/cuda/pools.h"

bool stream_is_default(CUstream handle)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return !handle || handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD;
}

CUresult stream_resolve(CUstream handle, struct CUstream_st *stream)
{
    CUcontext context = NULL;
    if (stream_is_default(handle))
        TRY(context_current(&context));
    *stream = context ? (struct CUstream_st){context->device} : *handle;
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags)
{
    (void)flags;
    ENTER_CONTEXT();
    if (!stream)
        return CUDA_ERROR_INVALID_VALUE;
    *stream = calloc(1, sizeof **stream);
    if (!*stream)
        return CUDA_ERROR_OUT_OF_MEMORY;
    (*stream)->device = context->device;
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy_v2(CUstream stream)
{
    ENTER();
    if (stream_is_default(stream))
        return CUDA_ERROR_INVALID_HANDLE;
    free(stream);
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream)
{
    ENTER();
    struct CUstream_st resolved;
    TRY(stream_resolve(stream, &resolved));
    if (resolved.capture)
        return CUDA_ERROR_ILLEGAL_STATE;
    pools_synchronize();
    return work_synchronize();
}

CUresult cuStreamGetDevice(CUstream stream, CUdevice *device)
{
    ENTER();
    struct CUstream_st resolved;
    TRY(stream_resolve(stream, &resolved));
    *device = resolved.device;
    return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status)
{
    ENTER();
    struct CUstream_st resolved;
    TRY(stream_resolve(stream, &resolved));
    *status = resolved.capture ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
    return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    static _Thread_local CUstreamCaptureMode own;
    CUstreamCaptureMode before = own;
    own = *mode;
    *mode = before;
    return CUDA_SUCCESS;
}

#define LAUNCH_PARAMETERS                                                                      \
    (CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, \
     unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream,               \
     void **parameters, void **extra)

CUresult cuLaunchKernel LAUNCH_PARAMETERS
{
    (void)shared_bytes, (void)parameters, (void)extra;
    ENTER();
    struct CUstream_st resolved;
    TRY(stream_resolve(stream, &resolved));
    return grid_x && grid_y && grid_z && block_x && block_y && block_z ? work_launch(function)
                                                                       : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuLaunchKernel_ptsz LAUNCH_PARAMETERS
{
    return cuLaunchKernel(function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes,
                          stream, parameters, extra);
}

REGISTER_PROC(cuStreamCreate, cuStreamCreate, 2000);
REGISTER_PROC(cuStreamDestroy, cuStreamDestroy_v2, 4000);
REGISTER_PROC(cuStreamSynchronize, cuStreamSynchronize, 2000);
REGISTER_PROC(cuStreamGetDevice, cuStreamGetDevice, 12080);
REGISTER_PROC(cuStreamIsCapturing, cuStreamIsCapturing, 10000);
REGISTER_PROC(cuThreadExchangeStreamCaptureMode, cuThreadExchangeStreamCaptureMode, 10010);
REGISTER_PROC(cuLaunchKernel, cuLaunchKernel, 4000);
REGISTER_PER_THREAD_PROC(cuLaunchKernel, cuLaunchKernel_ptsz, 7000);
