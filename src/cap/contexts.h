/* The CUDA contexts of this process. Each costs memory, and frees its allocations when it ends. */
#pragma once

#include "cap/records.h"

/* Each device's primary context, as of its last retain. */
extern CUcontext _Atomic primary_contexts[MOST_DEVICES];

/* Records the context. Returns the change to the figures: none, if it was already known. */
struct figures context_add(CUcontext context, CUdevice device);
/* Removes the records of the context and of its allocations. Returns the change to the figures. */
struct figures context_remove(CUcontext context);
/* Sets `*device` from the context's record of that kind. False if it has none. */
bool context_device(enum record_kind kind, CUcontext context, CUdevice *device);

/* Gets the calling thread's context and its device. False if it has none on the job's GPUs. A
 * context that our hooks missed is counted from now on. For a green context, this gives the primary
 * one. */
bool context_current(CUcontext *context, CUdevice *device);
