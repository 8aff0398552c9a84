/* Memory pools. A pool takes memory from its card in steps, and gives it back only when it is
 * trimmed or a stream is synchronized, as on a real card. */
#pragma once

#include "sim/cuda/driver.h"

/* The pool that cuMemAllocAsync uses on the device. */
CUmemoryPool pool_of_device(CUdevice device);
/* Allocates from the pool, for a stream on `device`. */
CUresult pool_allocate(CUmemoryPool pool, CUdevice device, size_t bytes, CUdeviceptr *address);
/* Returns an allocation to its pool. False if no pool has handed out that address. */
bool pool_take_back(CUdeviceptr address);

CUmemoryPool pool_for_graphs(CUdevice device);
/* Grows the pool until it has `bytes` to spare. */
CUresult pool_make_room(CUmemoryPool pool, size_t bytes);
CUresult pool_hand_out(CUmemoryPool pool, CUdeviceptr address, size_t bytes);
bool pool_has_handed_out(CUdeviceptr address);
/* Every pool shrinks to its release threshold. */
void pools_synchronize(void);
