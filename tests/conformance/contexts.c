/* The memory that contexts take: the primary one, green ones, and their threads' stacks. */

#include <inttypes.h>
#include <unistd.h>

#include "probe.h"

enum {
    LEAST_CONTEXT_MIB = 32,
    MORE_STACK_BYTES = 1024,
};

static void primary_context(void)
{
    open_cuda();
    int64_t before_mib = card_used_mib();
    bool listed_before = process_used_mib(getpid()) >= 0;
    open_context();
    int64_t with_context_mib = card_used_mib(), process_mib = process_used_mib(getpid());
    answer("figure.context_mib", "%" PRId64, with_context_mib - before_mib);
    NEED_CU(cuDevicePrimaryCtxRelease_v2, 0);
    answer_yes_no("context.freed_by_last_release",
                  with_context_mib - card_used_mib() >= LEAST_CONTEXT_MIB);
    if (process_mib < 0)
        untried("NVML gives no figure for this process");
    answer_yes_no("context.process_listed_before", listed_before);
    answer_yes_no("context.under_process", process_mib >= LEAST_CONTEXT_MIB);
}

static CUgreenCtx make_green_context(void)
{
    uint64_t resource[64] = {0}; /* larger than any version of CUdevResource */
    CUdevResourceDesc description = NULL;
    CUgreenCtx green = NULL;
    NEED_CU(cuDeviceGetDevResource, 0, (void *)resource, CU_DEV_RESOURCE_TYPE_SM);
    NEED_CU(cuDevResourceGenerateDesc, &description, (void *)resource, 1);
    NEED_CU(cuGreenCtxCreate, &green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM);
    return green;
}

static bool primary_context_is_active(void)
{
    int active = 0;
    NEED_CU(cuDevicePrimaryCtxGetState, 0, &(unsigned){0}, &active);
    return active;
}

static void green_contexts(void)
{
    need_cuda_version(12040);
    open_cuda();
    int64_t before_mib = card_used_mib();
    CUgreenCtx first = make_green_context();
    int64_t with_first_mib = card_used_mib();
    answer_yes_no("green.starts_primary_context", primary_context_is_active());
    answer_yes_no("green.first_takes_a_context", with_first_mib - before_mib >= LEAST_CONTEXT_MIB);
    CUgreenCtx second = make_green_context();
    answer("figure.further_green_context_mib", "%" PRId64, card_used_mib() - with_first_mib);
    NEED_CU(cuGreenCtxDestroy, second);
    NEED_CU(cuGreenCtxDestroy, first);
    answer_yes_no("green.primary_context_outlasts_the_last", primary_context_is_active());
}

static void stack_limit(void)
{
    int processors = 0, threads_each = 0;
    size_t stack_bytes = 0;
    open_context();
    NEED_CU(cuDeviceGetAttribute, &processors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0);
    NEED_CU(cuDeviceGetAttribute, &threads_each, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR,
            0);
    NEED_CU(cuCtxGetLimit, &stack_bytes, CU_LIMIT_STACK_SIZE);
    int64_t before_mib = card_used_mib();
    NEED_CU(cuCtxSetLimit, CU_LIMIT_STACK_SIZE, stack_bytes + MORE_STACK_BYTES);
    int64_t growth_mib = card_used_mib() - before_mib;
    int64_t for_all_mib = (int64_t)processors * threads_each * MORE_STACK_BYTES >> 20;
    answer("figure.one_kib_more_stack_mib", "%" PRId64, growth_mib);
    answer_yes_no("limit.stack_taken_at_once_for_all_threads",
                  imaxabs(growth_mib - for_all_mib) <= for_all_mib / 4);
    before_mib = card_used_mib();
    NEED_CU(cuCtxSetLimit, CU_LIMIT_MALLOC_HEAP_SIZE, BYTES(PIECE_MIB));
    answer_piece_counted("limit.heap_taken_at_once", card_used_mib() - before_mib);
}

const struct experiment context_experiments[] = {
    {primary_context,
     {"context.process_listed_before", "context.under_process", "context.freed_by_last_release",
      "figure.context_mib"}},
    {green_contexts,
     {"green.starts_primary_context", "green.first_takes_a_context",
      "green.primary_context_outlasts_the_last", "figure.further_green_context_mib"}},
    {stack_limit,
     {"limit.stack_taken_at_once_for_all_threads", "limit.heap_taken_at_once",
      "figure.one_kib_more_stack_mib"}},
    {0},
};
