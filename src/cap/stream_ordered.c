/* Stream-ordered allocation.
 *
 * How much a pool will grow is the driver's affair. We reserve the least that it must, look again
 * afterwards, and take the allocation back if the pool grew past the lot all the same. */
#include "cap/allocation.h"
#include "cap/pools.h"

/* One stream-ordered allocation. */
struct order {
    struct chosen_pool pool; /* as it was before the allocation */
    CUstream stream;
    int64_t bytes;
    struct reservation reservation;
};

/* Returns the least by which the pool must grow. */
static int64_t choose_pool(struct order *order, const CUmemoryPool *handle)
{
    order->pool = pools_choose(handle, order->stream);
    return order->bytes - (order->pool.state.reserved - order->pool.state.used);
}

/* `handle` is NULL for the stream's own pool. False if the allocation must be refused. */
static bool order_begin(struct order *order, const CUmemoryPool *handle)
{
    if (stream_is_capturing(order->stream))
        return true;
    int64_t growth = choose_pool(order, handle);
    if (!order->pool.handle || growth <= 0)
        return true;
    /* To make room for this, the pool may be trimmed of the very memory that we reckon on. */
    if (growth < order->bytes && !budget_has_room(order->pool.device, growth)) {
        pools_trim(order->pool.device, false);
        growth = choose_pool(order, handle);
    }
    return growth <= 0 || budget_reserve(order->pool.device, growth, &order->reservation);
}

static void take_back(const struct order *order, CUdeviceptr address)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    DRIVER(cuThreadExchangeStreamCaptureMode, &mode);
    DRIVER(cuMemFreeAsync, address, order->stream);
    /* A pool gives nothing back until it has seen the free happen. */
    DRIVER(cuStreamSynchronize, order->stream);
    DRIVER(cuThreadExchangeStreamCaptureMode, &mode);
    pools_trim(order->pool.device, false);
}

/* The allocation gets a record with no context, since it outlives the one that made it. */
static CUresult end_managed_order(const struct order *order, CUresult result,
                                  const CUdeviceptr *address)
{
    struct allocation allocation = {
        .record = {0, RECORD_ADDRESS, order->pool.device, order->bytes, .managed = true},
        .reservation =
            order->reservation.bytes ? order->reservation : account_begin_call(order->pool.device),
        .counted = true,
    };
    pools_look_at_managed();
    return allocation_end(&allocation, result, result == CUDA_SUCCESS ? *address : 0);
}

static CUresult order_end(const struct order *order, CUresult result, CUdeviceptr *address)
{
    if (!order->pool.handle)
        return result;
    if (order->pool.managed)
        return end_managed_order(order, result, address);
    CUdevice device = order->pool.device;
    int64_t growth =
        pools_look_at(order->pool.handle, device).reserved - order->pool.state.reserved;
    if (order->reservation.bytes)
        account_end_call(&order->reservation, (struct figures){0});
    budget_report_denial(&order->reservation, result);
    if (result != CUDA_SUCCESS || growth <= order->reservation.bytes || budget_verify(device))
        return result;
    take_back(order, *address);
    *address = 0;
    return CUDA_ERROR_OUT_OF_MEMORY;
}

#define ALLOCATE(handle, in_stream, ...)                                              \
    struct order order = {.stream = (in_stream), .bytes = bounded_product(bytes, 1)}; \
    if (call.outermost && !order_begin(&order, handle))                               \
        return CUDA_ERROR_OUT_OF_MEMORY;                                              \
    return order_end(&order, next(__VA_ARGS__), address)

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
