/* The pools that this process has, and the calls that make, find, trim and destroy them. */
#include "cap/pools.h"

#include <pthread.h>
#include <stdlib.h>

#include "cap/contexts.h"
#include "cap/fork.h"

struct pool {
    CUmemoryPool handle; /* NULL for the device's memory for graphs */
    CUdevice device;
    bool managed;
    bool follows_stream; /* managed, and prefers no device: `device` is its last stream's, or -1 */
    struct pool_state state;
    struct pool *next;
};

/* Keeps a pool from being destroyed while it is read. It is never held across an allocation or a
 * wait for the keeper. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct pool *pools;
static _Atomic bool has_managed_pools;

static void reset_in_child(void)
{
    mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    pools = NULL;
}
RESET_AFTER_FORK(reset_in_child);

/* While any thread captures a graph, our driver calls would invalidate the capture unless this
 * thread is in relaxed mode. */
static CUstreamCaptureMode enter(void)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    DRIVER(cuThreadExchangeStreamCaptureMode, &mode);
    pthread_mutex_lock(&mutex);
    return mode;
}

static void leave(CUstreamCaptureMode *mode)
{
    pthread_mutex_unlock(&mutex);
    DRIVER(cuThreadExchangeStreamCaptureMode, mode);
}

#define ENTER() __attribute__((cleanup(leave), unused)) CUstreamCaptureMode mode_ = enter()

static struct pool *find(CUmemoryPool handle, CUdevice device)
{
    struct pool *pool = pools;
    while (pool && (pool->handle != handle || (!handle && pool->device != device)))
        pool = pool->next;
    return pool;
}

static struct pool *find_or_add(CUmemoryPool handle, CUdevice device)
{
    struct pool *pool = find(handle, device);
    if (!pool && (pool = malloc(sizeof *pool))) {
        *pool = (struct pool){handle, device, .next = pools};
        pools = pool;
    }
    return pool;
}

static void count_growth(const struct pool *pool, int64_t bytes)
{
    if (bytes)
        account_add(pool->device, pool->managed ? (struct figures){.managed = bytes}
                                                : (struct figures){.pooled = bytes});
}

/* The free memory that a pool will still have after the next synchronization. */
static cuuint64_t kept_bytes(CUmemoryPool handle, cuuint64_t reserved, cuuint64_t used)
{
    cuuint64_t threshold = 0;
    DRIVER(cuMemPoolGetAttribute, handle, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &threshold);
    cuuint64_t kept = reserved < threshold ? reserved : threshold;
    return kept > used ? kept - used : 0;
}

static struct pool_state refresh(struct pool *pool)
{
    if (!pool || pool->device < 0)
        return (struct pool_state){0};
    cuuint64_t reserved = 0, used = 0;
    if (pool->handle) {
        DRIVER(cuMemPoolGetAttribute, pool->handle, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT,
               &reserved);
        DRIVER(cuMemPoolGetAttribute, pool->handle, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, &used);
    } else {
        DRIVER(cuDeviceGetGraphMemAttribute, pool->device, CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT,
               &reserved);
    }
    if (pool->managed) {
        reserved = kept_bytes(pool->handle, reserved, used);
        used = 0;
    }
    int64_t growth = (int64_t)reserved - pool->state.reserved;
    pool->state = (struct pool_state){(int64_t)reserved, (int64_t)used,
                                      pool->state.shrink_count + (growth < 0)};
    count_growth(pool, growth);
    return pool->state;
}

struct pool_state pools_refresh_one(CUmemoryPool handle, CUdevice device)
{
    ENTER();
    return refresh(find_or_add(handle, device));
}

struct pool_state pools_refresh_graphs(CUdevice device)
{
    return pools_refresh_one(NULL, device);
}

void pools_refresh(CUdevice device)
{
    ENTER();
    for (struct pool *pool = pools; pool; pool = pool->next)
        if (pool->device == device)
            refresh(pool);
}

void pools_refresh_managed(void)
{
    if (!has_managed_pools)
        return;
    ENTER();
    for (struct pool *pool = pools; pool; pool = pool->next)
        if (pool->managed)
            refresh(pool);
}

void pools_trim(CUdevice device, bool keep_graph_memory)
{
    ENTER();
    for (struct pool *pool = pools; pool; pool = pool->next) {
        if (pool->device != device)
            continue;
        if (pool->handle)
            DRIVER(cuMemPoolTrimTo, pool->handle, 0);
        else if (!keep_graph_memory)
            DRIVER(cuDeviceGraphMemTrim, device);
        refresh(pool);
    }
}

/* -1 unless it is one of the job's. */
static CUdevice device_of_stream(CUstream stream)
{
    CUcontext context;
    CUdevice device = -1, streams_device;
    context_current(&context, &device);
    /* Before CUDA 12.8 a stream cannot be asked, and is taken to be on the current device. */
    if (DRIVER(cuStreamGetDevice, stream, &streams_device) == CUDA_SUCCESS)
        device = streams_device;
    return is_job_device(device) ? device : -1;
}

static struct pool *pool_of_stream(CUstream stream)
{
    CUdevice device = device_of_stream(stream);
    CUmemoryPool handle;
    if (device < 0 || DRIVER(cuDeviceGetMemPool, &handle, device) != CUDA_SUCCESS)
        return NULL;
    return find_or_add(handle, device);
}

/* A pool that we did not see created is a device's default one, or not on a device at all. */
static struct pool *pool_of_handle(CUmemoryPool handle)
{
    struct pool *pool = find(handle, -1);
    int count = 0;
    if (!pool)
        DRIVER(cuDeviceGetCount, &count);
    for (CUdevice device = 0; !pool && device < count; device++) {
        CUmemoryPool default_pool;
        if (DRIVER(cuDeviceGetDefaultMemPool, &default_pool, device) == CUDA_SUCCESS &&
            default_pool == handle && is_job_device(device))
            pool = find_or_add(handle, device);
    }
    return pool;
}

/* Moves what the pool keeps to the count of the stream's device. NULL if that is not the job's. */
static struct pool *follow_stream(struct pool *pool, CUstream stream)
{
    CUdevice device = device_of_stream(stream);
    if (device >= 0 && device != pool->device) {
        count_growth(pool, -pool->state.reserved);
        pool->state.reserved = 0;
        pool->device = device;
    }
    return device >= 0 ? pool : NULL;
}

struct chosen_pool pools_choose(const CUmemoryPool *handle, CUstream stream)
{
    ENTER();
    struct pool *pool = handle ? pool_of_handle(*handle) : pool_of_stream(stream);
    if (pool && pool->follows_stream)
        pool = follow_stream(pool, stream);
    if (!pool)
        return (struct chosen_pool){0};
    return (struct chosen_pool){pool->handle, pool->device, pool->managed, refresh(pool)};
}

bool stream_is_capturing(CUstream stream)
{
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    DRIVER(cuStreamIsCapturing, stream, &status);
    return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

/* Starts counting a pool, unless its memory can never be on one of the job's devices. */
static void note_pool(CUmemoryPool handle, const CUmemLocation *location, CUmemAllocationType type)
{
    bool managed = type == CU_MEM_ALLOCATION_TYPE_MANAGED;
    bool on_device = location->type == CU_MEM_LOCATION_TYPE_DEVICE && is_job_device(location->id);
    if (!managed && !on_device)
        return;
    ENTER();
    struct pool *pool = find_or_add(handle, on_device ? location->id : -1);
    if (pool && managed && !pool->managed) {
        has_managed_pools = pool->managed = true;
        pool->follows_stream = !on_device;
    }
    refresh(pool);
}

#define HOOK_GET_POOL(name)                                                              \
    CUresult name(CUmemoryPool *pool, CUmemLocation *location, CUmemAllocationType type) \
    {                                                                                    \
        HOOK(name);                                                                      \
        CUresult result = next(pool, location, type);                                    \
        if (call.outermost && result == CUDA_SUCCESS)                                    \
            note_pool(*pool, location, type);                                            \
        return result;                                                                   \
    }

/* cuMemSetMemPool needs no hook: it can only be given a pool that came from one of these calls. */
HOOK_GET_POOL(cuMemGetDefaultMemPool)
HOOK_GET_POOL(cuMemGetMemPool)

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties)
{
    HOOK(cuMemPoolCreate);
    CUresult result = next(pool, properties);
    if (call.outermost && result == CUDA_SUCCESS)
        note_pool(*pool, &properties->location, properties->allocType);
    return result;
}

/* If allocations outlive their pool, the next measurement finds them, as overhead. */
CUresult cuMemPoolDestroy(CUmemoryPool pool)
{
    HOOK(cuMemPoolDestroy);
    if (!call.outermost)
        return next(pool);
    pthread_mutex_lock(&mutex);
    CUresult result = next(pool);
    struct pool *destroyed = result == CUDA_SUCCESS ? find(pool, -1) : NULL;
    if (destroyed) {
        struct pool **link = &pools;
        while (*link != destroyed)
            link = &(*link)->next;
        *link = destroyed->next;
        count_growth(destroyed, -destroyed->state.reserved);
        free(destroyed);
    }
    pthread_mutex_unlock(&mutex);
    return result;
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t keep_bytes)
{
    HOOK(cuMemPoolTrimTo);
    CUresult result = next(pool, keep_bytes);
    if (call.outermost) {
        ENTER();
        refresh(find(pool, -1));
    }
    return result;
}

CUresult cuDeviceGraphMemTrim(CUdevice device)
{
    HOOK(cuDeviceGraphMemTrim);
    CUresult result = next(device);
    if (call.outermost && is_job_device(device))
        pools_refresh(device);
    return result;
}
