/* Allocations and frees in a stream. They go to a pool, or to a graph while the stream is being
 * captured. */

#include "sim/cuda/pools.h"
#include "sim/cuda/streams.h"

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode)
{
    (void)mode;
    ENTER();
    if (stream_is_default(stream) || stream->capture)
        return CUDA_ERROR_ILLEGAL_STATE;
    return cuGraphCreate(&stream->capture, 0);
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph)
{
    ENTER();
    if (stream_is_default(stream) || !stream->capture)
        return CUDA_ERROR_ILLEGAL_STATE;
    *graph = stream->capture;
    stream->capture = NULL;
    return CUDA_SUCCESS;
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t bytes, CUmemoryPool pool,
                                 CUstream stream)
{
    ENTER();
    struct CUstream_st resolved;
    TRY(stream_resolve(stream, &resolved));
    if (!address || !pool || !bytes)
        return CUDA_ERROR_INVALID_VALUE;
    if (resolved.capture) {
        CUgraphNode node;
        CUDA_MEM_ALLOC_NODE_PARAMS wanted = {
            {.location = {CU_MEM_LOCATION_TYPE_DEVICE, resolved.device}}, .bytesize = bytes};
        TRY(cuGraphAddMemAllocNode(&node, resolved.capture, NULL, 0, &wanted));
        *address = wanted.dptr;
        return CUDA_SUCCESS;
    }
    return pool_allocate(pool, resolved.device, bytes, address);
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t bytes, CUstream stream)
{
    ENTER();
    struct CUstream_st resolved;
    TRY(stream_resolve(stream, &resolved));
    return cuMemAllocFromPoolAsync(address, bytes, pool_of_device(resolved.device), stream);
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream)
{
    ENTER();
    struct CUstream_st resolved;
    TRY(stream_resolve(stream, &resolved));
    CUgraphNode node;
    if (resolved.capture)
        return cuGraphAddMemFreeNode(&node, resolved.capture, NULL, 0, address);
    return pool_take_back(address) ? CUDA_SUCCESS : cuMemFree_v2(address);
}

REGISTER_PROC(cuStreamBeginCapture, cuStreamBeginCapture_v2, 10010);
REGISTER_PROC(cuStreamEndCapture, cuStreamEndCapture, 10000);
WITH_PER_THREAD(cuMemAllocAsync, 11020, (CUdeviceptr * address, size_t bytes, CUstream stream),
                (address, bytes, stream));
WITH_PER_THREAD(cuMemAllocFromPoolAsync, 11020,
                (CUdeviceptr * address, size_t bytes, CUmemoryPool pool, CUstream stream),
                (address, bytes, pool, stream));
WITH_PER_THREAD(cuMemFreeAsync, 11020, (CUdeviceptr address, CUstream stream), (address, stream));
