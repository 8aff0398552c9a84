/* Pools count by what they have reserved from the card, not by what they have handed out. A
 * device's memory for graphs is one more pool.
 *
 * A pool of managed memory is different, since NVML cannot tell when it shrinks and it may serve
 * several devices. Each of its allocations counts like one from cuMemAllocManaged, and the pool
 * itself counts only the free memory that its release threshold lets it keep. */
#pragma once

#include "cap/account.h"

/* Reads the size of each of our pools on the device, and updates the count. */
void pools_refresh(CUdevice device);
/* The same for the pools of managed memory, on every device. Call it after a free. */
void pools_refresh_managed(void);
/* Releases the unused memory of the device's pools, as the driver does before it fails a call. */
void pools_trim(CUdevice device, bool keep_graph_memory);

struct pool_state {
    int64_t reserved;
    int64_t used;
    uint64_t shrink_count; /* how many refreshes found it smaller */
};

/* Updates the count for one pool, and returns the pool's state. */
struct pool_state pools_refresh_one(CUmemoryPool handle, CUdevice device);

struct chosen_pool {
    CUmemoryPool handle; /* NULL if allocations from it do not count */
    CUdevice device;     /* on which they count */
    bool managed;
    struct pool_state state;
};

/* The pool that an allocation in `stream` uses: `*handle`, or the stream's own if that is NULL. */
struct chosen_pool pools_choose(const CUmemoryPool *handle, CUstream stream);

/* Updates the count for the device's graph memory, and returns its state. */
struct pool_state pools_refresh_graphs(CUdevice device);

/* Whether the stream is being captured. Calls on it then only add nodes to a graph. */
bool stream_is_capturing(CUstream stream);

/* The stream that a function with the _ptsz suffix uses when it is given `stream`. */
static inline CUstream per_thread(CUstream stream)
{
    return stream ? stream : CU_STREAM_PER_THREAD; // NOLINT(performance-no-int-to-ptr)
}
