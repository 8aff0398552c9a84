#include "kinds.h"

#include <string.h>

#include "nvidia/cuda_gl.h"

#define MIB ((size_t)1 << 20)

static CUmemLocation here(void)
{
    CUmemLocation location = {CU_MEM_LOCATION_TYPE_DEVICE};
    MUST(cuCtxGetDevice(&location.id));
    return location;
}

static CUresult take_plain(const struct route *route, struct held *held)
{
    return VIA(cuMemAlloc_v2, &held->address, held->bytes);
}

/* Rows of 3,600 bytes, which the driver pads to 4,096. */
static CUresult take_pitched(const struct route *route, struct held *held)
{
    size_t pitch;
    return VIA(cuMemAllocPitch_v2, &held->address, &pitch, 3600, held->bytes / 4096, 4);
}

static CUresult take_managed(const struct route *route, struct held *held)
{
    return VIA(cuMemAllocManaged, &held->address, held->bytes, CU_MEM_ATTACH_GLOBAL);
}

static void free_plain(const struct route *route, const struct held *held)
{
    MUST(VIA(cuMemFree_v2, held->address));
}

static CUresult take_async(const struct route *route, struct held *held)
{
    return IN_STREAM(cuMemAllocAsync, &held->address, held->bytes, NULL);
}

static void free_async(const struct route *route, const struct held *held)
{
    MUST(IN_STREAM(cuMemFreeAsync, held->address, NULL));
    MUST(cuStreamSynchronize(route->per_thread ? CU_STREAM_PER_THREAD
                                               : NULL)); // NOLINT(performance-no-int-to-ptr)
}

/* From the default pool, told to keep what is freed, as PyTorch tells it. */
static CUresult take_cached(const struct route *route, struct held *held)
{
    CUmemoryPool pool;
    MUST(cuDeviceGetDefaultMemPool(&pool, here().id));
    MUST(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &(cuuint64_t){UINT64_MAX}));
    return IN_STREAM(cuMemAllocFromPoolAsync, &held->address, held->bytes, pool, NULL);
}

static CUresult take_from_new_pool(const struct route *route, struct held *held,
                                   CUmemAllocationType type, CUmemLocation location)
{
    CUmemoryPool pool;
    CUmemPoolProps properties = {type, .location = location};
    MUST(VIA(cuMemPoolCreate, &pool, &properties));
    held->object = pool;
    return IN_STREAM(cuMemAllocFromPoolAsync, &held->address, held->bytes, pool, NULL);
}

static CUresult take_pooled(const struct route *route, struct held *held)
{
    return take_from_new_pool(route, held, CU_MEM_ALLOCATION_TYPE_PINNED, here());
}

static CUresult take_host_pooled(const struct route *route, struct held *held)
{
    return take_from_new_pool(route, held, CU_MEM_ALLOCATION_TYPE_PINNED,
                              (CUmemLocation){CU_MEM_LOCATION_TYPE_HOST_NUMA});
}

static CUresult take_managed_pooled(const struct route *route, struct held *held)
{
    return take_from_new_pool(route, held, CU_MEM_ALLOCATION_TYPE_MANAGED, here());
}

/* The host is only where this memory prefers to be. */
static CUresult take_managed_host(const struct route *route, struct held *held)
{
    return take_from_new_pool(route, held, CU_MEM_ALLOCATION_TYPE_MANAGED,
                              (CUmemLocation){CU_MEM_LOCATION_TYPE_HOST});
}

static CUresult take_managed_default(const struct route *route, struct held *held)
{
    CUmemoryPool pool;
    MUST(OF_CUDA_13(cuMemGetDefaultMemPool, &pool, &(CUmemLocation){CU_MEM_LOCATION_TYPE_NONE},
                    CU_MEM_ALLOCATION_TYPE_MANAGED));
    return IN_STREAM(cuMemAllocFromPoolAsync, &held->address, held->bytes, pool, NULL);
}

/* From the device's current pool of managed memory, told to keep what is freed. */
static CUresult take_managed_cached(const struct route *route, struct held *held)
{
    CUmemoryPool pool;
    CUmemLocation location = here();
    MUST(OF_CUDA_13(cuMemGetMemPool, &pool, &location, CU_MEM_ALLOCATION_TYPE_MANAGED));
    MUST(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &(cuuint64_t){UINT64_MAX}));
    return IN_STREAM(cuMemAllocFromPoolAsync, &held->address, held->bytes, pool, NULL);
}

/* From a new pool that is made the device's current one. */
static CUresult take_current(const struct route *route, struct held *held)
{
    CUmemPoolProps properties = {CU_MEM_ALLOCATION_TYPE_PINNED, .location = here()};
    MUST(VIA(cuMemPoolCreate, (CUmemoryPool *)&held->object, &properties));
    MUST(OF_CUDA_13(cuMemSetMemPool, &properties.location, properties.allocType, held->object));
    return take_async(route, held);
}

static void free_pooled(const struct route *route, const struct held *held)
{
    free_async(route, held);
    MUST(VIA(cuMemPoolDestroy, held->object));
}

static CUresult create(const struct route *route, struct held *held, size_t bytes,
                       CUmemLocation location)
{
    CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED, .location = location};
    return VIA(cuMemCreate, &held->handle, bytes, &properties, 0);
}

static CUresult take_virtual(const struct route *route, struct held *held)
{
    return create(route, held, held->bytes, here());
}

static CUresult take_host_virtual(const struct route *route, struct held *held)
{
    return create(route, held, held->bytes, (CUmemLocation){CU_MEM_LOCATION_TYPE_HOST_NUMA});
}

static void free_virtual(const struct route *route, const struct held *held)
{
    MUST(VIA(cuMemRelease, held->handle));
}

/* Two pieces side by side, kept alive by their mappings alone. */
static CUresult take_mapped(const struct route *route, struct held *held)
{
    size_t sizes[] = {held->bytes - 2 * MIB, 2 * MIB};
    MUST(cuMemAddressReserve(&held->address, held->bytes, 0, 0, 0));
    for (size_t i = 0; i < 2; i++) {
        CUresult result = create(route, held, sizes[i], here());
        if (result != CUDA_SUCCESS)
            return result;
        MUST(VIA(cuMemMap, held->address + i * sizes[0], sizes[i], 0, held->handle, 0));
        free_virtual(route, held);
    }
    return CUDA_SUCCESS;
}

static void free_mapped(const struct route *route, const struct held *held)
{
    MUST(VIA(cuMemUnmap, held->address, held->bytes));
    MUST(cuMemAddressFree(held->address, held->bytes));
}

/* Kept alive by a handle that was got back from its address. The last 2 MiB are given up. */
static CUresult take_retained(const struct route *route, struct held *held)
{
    CUresult result = take_mapped(route, held);
    if (result != CUDA_SUCCESS)
        return result;
    MUST(VIA(cuMemRetainAllocationHandle, &held->handle,
             (void *)held->address)); // NOLINT(performance-no-int-to-ptr)
    free_mapped(route, held);
    return CUDA_SUCCESS;
}

static CUresult take_array(const struct route *route, struct held *held)
{
    CUDA_ARRAY_DESCRIPTOR shape = {16384, held->bytes / 16384 / 16, CU_AD_FORMAT_FLOAT, 4};
    return VIA(cuArrayCreate_v2, (CUarray *)&held->object, &shape);
}

static CUresult take_volume(const struct route *route, struct held *held)
{
    CUDA_ARRAY3D_DESCRIPTOR shape = {512, 512, held->bytes / MIB, CU_AD_FORMAT_HALF, 2};
    return VIA(cuArray3DCreate_v2, (CUarray *)&held->object, &shape);
}

static void free_array(const struct route *route, const struct held *held)
{
    MUST(VIA(cuArrayDestroy, held->object));
}

/* Layers of 4 MiB, with a second level of 1 MiB each. */
static CUresult take_mipmap(const struct route *route, struct held *held)
{
    CUDA_ARRAY3D_DESCRIPTOR shape = {
        1024, 1024, held->bytes / MIB / 5, CU_AD_FORMAT_UNSIGNED_INT8, 4, CUDA_ARRAY3D_LAYERED};
    return VIA(cuMipmappedArrayCreate, (CUmipmappedArray *)&held->object, &shape, 2);
}

static void free_mipmap(const struct route *route, const struct held *held)
{
    MUST(VIA(cuMipmappedArrayDestroy, held->object));
}

static CUresult take_graph(const struct route *route, struct held *held)
{
    CUgraph graph;
    CUgraphNode node;
    CUDA_MEM_ALLOC_NODE_PARAMS wanted = {{CU_MEM_ALLOCATION_TYPE_PINNED, .location = here()},
                                         .bytesize = held->bytes};
    MUST(cuGraphCreate(&graph, 0));
    MUST(cuGraphAddMemAllocNode(&node, graph, NULL, 0, &wanted));
    held->address = wanted.dptr;
    if (route->per_thread) {
        uint64_t parameters[4] = {0};
        MUST(IN_STREAM(cuGraphInstantiateWithParams, (CUgraphExec *)&held->object, graph,
                       (void *)parameters));
    } else {
        MUST(VIA(cuGraphInstantiateWithFlags, (CUgraphExec *)&held->object, graph, 0));
    }
    MUST(cuGraphDestroy(graph));
    return IN_STREAM(cuGraphLaunch, held->object, NULL);
}

/* A captured graph that allocates and frees, and then allocates as much again. */
static CUresult take_captured(const struct route *route, struct held *held)
{
    CUstream stream;
    CUgraph graph;
    MUST(cuStreamCreate(&stream, 0));
    MUST(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    MUST(IN_STREAM(cuMemAllocAsync, &held->address, held->bytes, stream));
    MUST(IN_STREAM(cuMemFreeAsync, held->address, stream));
    MUST(IN_STREAM(cuMemAllocAsync, &held->address, held->bytes, stream));
    MUST(cuStreamEndCapture(stream, &graph));
    MUST(AS_OF(11000, cuGraphInstantiate_v2, (CUgraphExec *)&held->object, graph, NULL, NULL, 0));
    MUST(cuGraphDestroy(graph));
    CUresult result = IN_STREAM(cuGraphUpload, held->object, stream);
    if (result == CUDA_SUCCESS)
        result = IN_STREAM(cuGraphLaunch, held->object, stream);
    MUST(cuStreamSynchronize(stream));
    MUST(cuStreamDestroy_v2(stream));
    return result;
}

static void free_graph(const struct route *route, const struct held *held)
{
    free_async(route, held);
    MUST(VIA(cuGraphExecDestroy, held->object));
}

static CUresult take_context(const struct route *route, struct held *held)
{
    return AS_OF(3020, cuCtxCreate_v2, (CUcontext *)&held->object, 0, here().id);
}

static CUresult take_context_v3(const struct route *route, struct held *held)
{
    return AS_OF(11040, cuCtxCreate_v3, (CUcontext *)&held->object, NULL, 0, 0, here().id);
}

static CUresult take_context_v4(const struct route *route, struct held *held)
{
    return AS_OF(12050, cuCtxCreate_v4, (CUcontext *)&held->object, NULL, 0, here().id);
}

static CUresult take_context_gl(const struct route *route, struct held *held)
{
    return AS_OF(3020, cuGLCtxCreate_v2, (CUcontext *)&held->object, 0, here().id);
}

/* As many MiB as it is given, for the stacks of all the threads that the device can run. */
static CUresult take_stack(const struct route *route, struct held *held)
{
    int units, threads;
    size_t before;
    MUST(cuDeviceGetAttribute(&units, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, here().id));
    MUST(cuDeviceGetAttribute(&threads, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR,
                              here().id));
    MUST(cuCtxGetLimit(&before, CU_LIMIT_STACK_SIZE));
    held->handle = before;
    return VIA(cuCtxSetLimit, CU_LIMIT_STACK_SIZE,
               before + held->bytes / (size_t)units / (size_t)threads);
}

static void free_stack(const struct route *route, const struct held *held)
{
    MUST(VIA(cuCtxSetLimit, CU_LIMIT_STACK_SIZE, held->handle));
}

static CUresult take_heap(const struct route *route, struct held *held)
{
    size_t before;
    MUST(cuCtxGetLimit(&before, CU_LIMIT_MALLOC_HEAP_SIZE));
    held->handle = before;
    return VIA(cuCtxSetLimit, CU_LIMIT_MALLOC_HEAP_SIZE, held->bytes);
}

static void free_heap(const struct route *route, const struct held *held)
{
    MUST(VIA(cuCtxSetLimit, CU_LIMIT_MALLOC_HEAP_SIZE, held->handle));
}

CUresult green_context_create(const struct route *route, CUdevice device, CUgreenCtx *green)
{
    uint64_t resource[64] = {0}; /* larger than any version of CUdevResource */
    CUdevResourceDesc description;
    MUST(OF_CUDA_12_4(cuDeviceGetDevResource, device, (void *)resource, CU_DEV_RESOURCE_TYPE_SM));
    MUST(OF_CUDA_12_4(cuDevResourceGenerateDesc, &description, (void *)resource, 1));
    CUresult result =
        OF_CUDA_12_4(cuGreenCtxCreate, green, description, device, CU_GREEN_CTX_DEFAULT_STREAM);
    if (result != CUDA_SUCCESS)
        return result;
    CUcontext context;
    MUST(OF_CUDA_12_4(cuCtxFromGreenCtx, &context, *green));
    return cuCtxSetCurrent(context);
}

static void free_context(const struct route *route, const struct held *held)
{
    MUST(VIA(cuCtxDestroy_v2, held->object));
}

static void detach_context(const struct route *route, const struct held *held)
{
    MUST(VIA(cuCtxDetach, held->object));
}

const struct kind *kind_named(const char *name)
{
    static const struct kind kinds[] = {
        {"plain", take_plain, free_plain},
        {"plain-freed-async", take_plain, free_async},
        {"pitched", take_pitched, free_plain},
        {"managed", take_managed, free_plain},
        {"async", take_async, free_async},
        {"cached", take_cached, free_async},
        {"pooled", take_pooled, free_pooled},
        {"host-pooled", take_host_pooled, free_pooled},
        {"current", take_current, free_pooled},
        {"managed-pooled", take_managed_pooled, free_pooled},
        {"managed-host", take_managed_host, free_pooled},
        {"managed-default", take_managed_default, free_async},
        {"managed-cached", take_managed_cached, free_async},
        {"stack", take_stack, free_stack},
        {"heap", take_heap, free_heap},
        {"virtual", take_virtual, free_virtual},
        {"host-virtual", take_host_virtual, free_virtual},
        {"mapped", take_mapped, free_mapped},
        {"retained", take_retained, free_virtual},
        {"array", take_array, free_array},
        {"volume", take_volume, free_array},
        {"mipmap", take_mipmap, free_mipmap},
        {"graph", take_graph, free_graph},
        {"captured", take_captured, free_graph},
        {"context", take_context, free_context},
        {"context-detached", take_context, detach_context},
        {"context-gl", take_context_gl, free_context},
        {"context-v3", take_context_v3, free_context},
        {"context-v4", take_context_v4, free_context},
    };
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if (strcmp(name, kinds[i].name) == 0)
            return &kinds[i];
    return NULL;
}
