/* Stream-ordered allocation.
 *
 * Only the driver knows how much a pool will grow. We reserve the minimum, check the pool
 * afterwards, and undo the allocation if the pool grew beyond the lot. */
#include "cap/allocation.h"
#include "cap/pools.h"

/* One stream-ordered allocation. */
struct async_allocation {
    struct chosen_pool pool; /* as it was before the allocation */
    CUstream stream;
    int64_t bytes;
    struct reservation reservation;
};

/* Returns the least by which the pool must grow. */
static int64_t choose_pool(struct async_allocation *async, const CUmemoryPool *handle)
{
    async->pool = pools_choose(handle, async->stream);
    return async->bytes - (async->pool.state.reserved - async->pool.state.used);
}

/* `handle` is NULL for the stream's own pool. False if the allocation must be refused. */
static bool async_begin(struct async_allocation *async, const CUmemoryPool *handle)
{
    if (stream_is_capturing(async->stream))
        return true;
    int64_t growth = choose_pool(async, handle);
    if (!async->pool.handle || growth <= 0)
        return true;
    /* Making room may trim the pool's free memory, which `growth` counts on, so trim first. */
    if (growth < async->bytes && !budget_has_room(async->pool.device, growth)) {
        pools_trim(async->pool.device, false);
        growth = choose_pool(async, handle);
    }
    return growth <= 0 || budget_reserve(async->pool.device, growth, &async->reservation);
}

static void undo(const struct async_allocation *async, CUdeviceptr address)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    DRIVER(cuThreadExchangeStreamCaptureMode, &mode);
    DRIVER(cuMemFreeAsync, address, async->stream);
    /* A pool gives nothing back until it has seen the free happen. */
    DRIVER(cuStreamSynchronize, async->stream);
    DRIVER(cuThreadExchangeStreamCaptureMode, &mode);
    pools_trim(async->pool.device, false);
}

/* The allocation gets a record with no context, since it outlives the one that made it. */
static CUresult async_end_managed(const struct async_allocation *async, CUresult result,
                                  const CUdeviceptr *address)
{
    struct allocation allocation = {
        .record = {0, RECORD_ADDRESS, async->pool.device, async->bytes, .managed = true},
        .reservation =
            async->reservation.bytes ? async->reservation : account_begin_call(async->pool.device),
        .counted = true,
    };
    pools_refresh_managed();
    return allocation_end(&allocation, result, result == CUDA_SUCCESS ? *address : 0);
}

static CUresult async_end(const struct async_allocation *async, CUresult result,
                          CUdeviceptr *address)
{
    if (!async->pool.handle)
        return result;
    if (async->pool.managed)
        return async_end_managed(async, result, address);
    CUdevice device = async->pool.device;
    int64_t growth =
        pools_refresh_one(async->pool.handle, device).reserved - async->pool.state.reserved;
    if (async->reservation.bytes)
        account_end_call(&async->reservation, (struct figures){0});
    budget_report_denial(&async->reservation, result);
    if (result != CUDA_SUCCESS || growth <= async->reservation.bytes || budget_verify(device))
        return result;
    undo(async, *address);
    *address = 0;
    return CUDA_ERROR_OUT_OF_MEMORY;
}

#define ALLOCATE(handle, in_stream, ...)                                                         \
    struct async_allocation async = {.stream = (in_stream), .bytes = bounded_product(bytes, 1)}; \
    if (call.outermost && !async_begin(&async, handle))                                          \
        return CUDA_ERROR_OUT_OF_MEMORY;                                                         \
    return async_end(&async, next(__VA_ARGS__), address)

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t bytes, CUstream stream)
{
    HOOK(cuMemAllocAsync);
    ALLOCATE(NULL, stream, address, bytes, stream);
}

CUresult cuMemAllocAsync_ptsz(CUdeviceptr *address, size_t bytes, CUstream stream)
{
    HOOK(cuMemAllocAsync_ptsz);
    ALLOCATE(NULL, per_thread(stream), address, bytes, stream);
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t bytes, CUmemoryPool pool,
                                 CUstream stream)
{
    HOOK(cuMemAllocFromPoolAsync);
    ALLOCATE(&pool, stream, address, bytes, pool, stream);
}

CUresult cuMemAllocFromPoolAsync_ptsz(CUdeviceptr *address, size_t bytes, CUmemoryPool pool,
                                      CUstream stream)
{
    HOOK(cuMemAllocFromPoolAsync_ptsz);
    ALLOCATE(&pool, per_thread(stream), address, bytes, pool, stream);
}
