/* Pools count by what they have reserved from the card, not by what they have handed out. A
 * device's memory for graphs is one more pool.
 *
 * A pool of managed memory is different, since NVML cannot tell when it shrinks and it may serve
 * several devices. Each of its allocations counts like one from cuMemAllocManaged, and the pool
 * itself counts only the free memory that its release threshold lets it keep. */
#pragma once

#include "cap/account.h"

/* Brings the count up to date with all our pools on the device. */
void pools_refresh(CUdevice device);
/* The same for the pools of managed memory, on every device. Call it after a free. */
void pools_refresh_managed(void);
/* Has them give back what they do not use, as the driver does before it fails an allocation. */
void pools_trim(CUdevice device, bool keep_graph_memory);

struct pool_state {
    int64_t reserved;
    int64_t used;
    uint64_t shrink_count; /* how often it was seen to shrink */
};

/* Brings the count up to date with one pool. */
struct pool_state pools_refresh_one(CUmemoryPool handle, CUdevice device);

struct chosen_pool {
    CUmemoryPool handle; /* NULL if allocations from it do not count */
    CUdevice device;     /* on which they count */
    bool managed;
    struct pool_state state;
};

/* The pool that an allocation in `stream` comes from: `*handle`, or with NULL the stream's own. */
struct chosen_pool pools_choose(const CUmemoryPool *handle, CUstream stream);

/* Brings the count up to date with the device's memory for graphs. */
struct pool_state pools_refresh_graphs(CUdevice device);

/* Work in a stream that is being captured only adds to a graph. */
bool stream_is_capturing(CUstream stream);

/* What a function whose name ends in _ptsz means by `stream`. */
static inline CUstream per_thread(CUstream stream)
{
    return stream ? stream : CU_STREAM_PER_THREAD; // NOLINT(performance-no-int-to-ptr)
}
