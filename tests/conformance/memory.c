/* Where each kind of memory shows in NVML: in the card's figure, and in the process's. */

#include <inttypes.h>
#include <unistd.h>

#include "probe.h"

enum {
    ROUNDING_MIB = 8,
};

struct usage {
    int64_t card_mib, process_mib;
};

static struct usage measure(void)
{
    return (struct usage){card_used_mib(), process_used_mib(getpid())};
}

static void answer_on_card(const char *name, struct usage before)
{
    answer_piece_counted(name, card_used_mib() - before.card_mib);
}

static void answer_under_process(const char *name, struct usage before)
{
    if (before.process_mib < 0)
        answer(name, "untried: NVML gives no figure for this process");
    else
        answer_piece_counted(name, process_used_mib(getpid()) - before.process_mib);
}

static bool nearly_equal(unsigned long long a_bytes, unsigned long long b_bytes)
{
    return imaxabs((int64_t)a_bytes - (int64_t)b_bytes) <= (int64_t)BYTES(ROUNDING_MIB);
}

static void reserved_memory(void)
{
    nvmlMemory_t v1 = {0};
    nvmlMemory_v2_t v2 = {.version = nvmlMemory_v2};
    NEED_ML(nvmlDeviceGetMemoryInfo, nvml_card(), &v1);
    NEED_ML(nvmlDeviceGetMemoryInfo_v2, nvml_card(), &v2);
    answer("figure.total_mib", "%llu", v2.total >> 20);
    answer("figure.reserved_mib", "%llu", v2.reserved >> 20);
    answer_yes_no("reserved.counted_as_used_by_v1", nearly_equal(v1.used, v2.used + v2.reserved));
    answer_yes_no("reserved.counted_as_used_by_v2",
                  !nearly_equal(v2.total, v2.reserved + v2.used + v2.free));
    answer("reserved.v2_with_no_version", "result %d",
           ML(nvmlDeviceGetMemoryInfo_v2, nvml_card(), &(nvmlMemory_v2_t){0}));
    size_t cuda_total = 0;
    open_cuda();
    NEED_CU(cuDeviceTotalMem_v2, &cuda_total, 0);
    answer("figure.cuda_total_mib", "%zu", cuda_total >> 20);
    answer_yes_no("reserved.left_out_of_cuda_total",
                  nearly_equal(cuda_total, v2.total - v2.reserved));
}

static void plain_memory(void)
{
    open_context();
    struct usage before = measure();
    CUdeviceptr address = allocate_piece();
    answer_on_card("plain.on_card", before);
    answer_under_process("plain.under_process", before);
    NEED_CU(cuMemFree_v2, address);
    answer_on_card("plain.on_card_after_free", before);
    NEED_CU(cuMemAlloc_v2, &address, BYTES(3));
    answer("figure.taken_for_3_mib", "%" PRId64, card_used_mib() - before.card_mib);
    size_t total = 0;
    NEED_CU(cuDeviceTotalMem_v2, &total, 0);
    answer("plain.far_larger_than_card", "result %d", CU(cuMemAlloc_v2, &address, total * 64));
}

static void pooled_memory(void)
{
    CUmemoryPool pool = NULL;
    CUdeviceptr address = 0;
    cuuint64_t reserved = 0, keep_all = UINT64_MAX;
    open_context();
    NEED_CU(cuDeviceGetDefaultMemPool, &pool, 0);
    struct usage before = measure();

    NEED_CU(cuMemAllocAsync, &address, BYTES(1), NULL);
    NEED_CU(cuMemPoolGetAttribute, pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &reserved);
    answer("figure.pool_step_mib", "%" PRIu64, reserved >> 20);
    NEED_CU(cuMemFreeAsync, address, NULL);

    NEED_CU(cuMemAllocAsync, &address, BYTES(PIECE_MIB), NULL);
    answer_on_card("pool.on_card", before);
    answer_under_process("pool.under_process", before);
    NEED_CU(cuMemFreeAsync, address, NULL);
    answer_on_card("pool.on_card_after_free", before);
    NEED_CU(cuStreamSynchronize, NULL);
    answer_on_card("pool.on_card_after_synchronize", before);

    NEED_CU(cuMemPoolSetAttribute, pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keep_all);
    NEED_CU(cuMemAllocAsync, &address, BYTES(PIECE_MIB), NULL);
    NEED_CU(cuMemFreeAsync, address, NULL);
    NEED_CU(cuStreamSynchronize, NULL);
    answer_on_card("pool.on_card_below_release_threshold", before);
    NEED_CU(cuMemPoolTrimTo, pool, 0);
    answer_on_card("pool.on_card_after_trim", before);
}

static void graph_memory(void)
{
    CUgraph graph = NULL;
    CUgraphNode allocation = NULL;
    CUgraphExec runnable = NULL;
    CUDA_MEM_ALLOC_NODE_PARAMS parameters = {
        .poolProps = {CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}},
        .bytesize = BYTES(PIECE_MIB),
    };
    open_context();
    struct usage before = measure();
    NEED_CU(cuGraphCreate, &graph, 0);
    NEED_CU(cuGraphAddMemAllocNode, &allocation, graph, NULL, 0, &parameters);
    NEED_CU(cuGraphAddMemFreeNode, &(CUgraphNode){0}, graph, &allocation, 1, parameters.dptr);
    NEED_CU(cuGraphInstantiateWithFlags, &runnable, graph, 0);
    answer_on_card("graph.on_card_before_launch", before);
    NEED_CU(cuGraphLaunch, runnable, NULL);
    NEED_CU(cuStreamSynchronize, NULL);
    answer_on_card("graph.on_card_after_launch", before);
    NEED_CU(cuDeviceGraphMemTrim, 0);
    answer_on_card("graph.on_card_after_trim", before);
}

static void virtual_memory(void)
{
    CUmemGenericAllocationHandle handle = 0;
    CUdeviceptr address = 0;
    CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    open_context();
    struct usage before = measure();
    NEED_CU(cuMemCreate, &handle, BYTES(PIECE_MIB), &properties, 0);
    answer_on_card("virtual.on_card", before);
    answer_under_process("virtual.under_process", before);
    NEED_CU(cuMemAddressReserve, &address, BYTES(PIECE_MIB), 0, 0, 0);
    NEED_CU(cuMemMap, address, BYTES(PIECE_MIB), 0, handle, 0);
    NEED_CU(cuMemRelease, handle);
    answer_on_card("virtual.on_card_released_but_mapped", before);
    NEED_CU(cuMemUnmap, address, BYTES(PIECE_MIB));
    answer_on_card("virtual.on_card_after_unmap", before);
}

static void managed_memory(void)
{
    CUdeviceptr address = 0;
    open_context();
    need_room_for_managed_memory();
    struct usage before = measure();
    NEED_CU(cuMemAllocManaged, &address, BYTES(PIECE_MIB), CU_MEM_ATTACH_GLOBAL);
    answer_on_card("managed.on_card_before_use", before);
    write_piece(address);
    answer_on_card("managed.on_card_after_use", before);
    answer_under_process("managed.under_process", before);
}

static void answer_pool_figure(const char *name, CUmemoryPool pool, CUmemPool_attribute attribute)
{
    cuuint64_t bytes = 0;
    CUresult result = CU(cuMemPoolGetAttribute, pool, attribute, &bytes);
    if (result == CUDA_SUCCESS)
        answer_piece_counted(name, (int64_t)(bytes >> 20));
    else
        answer(name, "error %d", result);
}

static void managed_pool(void)
{
    CUmemoryPool pool = NULL;
    CUdeviceptr address = 0;
    need_cuda_version(13000);
    open_context();
    need_room_for_managed_memory();
    NEED_CU(cuMemGetDefaultMemPool, &pool, &(CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE, 0},
            CU_MEM_ALLOCATION_TYPE_MANAGED);
    struct usage before = measure();
    NEED_CU(cuMemAllocFromPoolAsync, &address, BYTES(PIECE_MIB), pool, NULL);
    NEED_CU(cuStreamSynchronize, NULL);
    answer_pool_figure("managed_pool.reported_as_reserved", pool,
                       CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT);
    answer_pool_figure("managed_pool.reported_as_used", pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT);
    answer_on_card("managed_pool.on_card_before_use", before);
    /* The simulator cannot write to a pool's memory, and has put it on the card already. */
    if (CU(cuMemsetD8_v2, address, 1, BYTES(PIECE_MIB)) == CUDA_SUCCESS)
        NEED_CU(cuCtxSynchronize);
    answer_on_card("managed_pool.on_card_after_use", before);
    answer_under_process("managed_pool.under_process", before);
    NEED_CU(cuMemFreeAsync, address, NULL);
    NEED_CU(cuStreamSynchronize, NULL);
    answer_on_card("managed_pool.on_card_after_synchronize", before);
}

const struct experiment memory_experiments[] = {
    {reserved_memory,
     {"reserved.counted_as_used_by_v1", "reserved.counted_as_used_by_v2",
      "reserved.v2_with_no_version", "reserved.left_out_of_cuda_total", "figure.total_mib",
      "figure.reserved_mib", "figure.cuda_total_mib"}},
    {plain_memory,
     {"plain.on_card", "plain.under_process", "plain.on_card_after_free",
      "plain.far_larger_than_card", "figure.taken_for_3_mib"}},
    {pooled_memory,
     {"pool.on_card", "pool.under_process", "pool.on_card_after_free",
      "pool.on_card_after_synchronize", "pool.on_card_below_release_threshold",
      "pool.on_card_after_trim", "figure.pool_step_mib"}},
    {graph_memory,
     {"graph.on_card_before_launch", "graph.on_card_after_launch", "graph.on_card_after_trim"}},
    {virtual_memory,
     {"virtual.on_card", "virtual.under_process", "virtual.on_card_released_but_mapped",
      "virtual.on_card_after_unmap"}},
    {managed_memory,
     {"managed.on_card_before_use", "managed.on_card_after_use", "managed.under_process"}},
    {managed_pool,
     {"managed_pool.reported_as_reserved", "managed_pool.reported_as_used",
      "managed_pool.on_card_before_use", "managed_pool.on_card_after_use",
      "managed_pool.under_process", "managed_pool.on_card_after_synchronize"}},
    {0},
};
