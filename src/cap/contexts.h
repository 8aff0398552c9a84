/* Contexts, each of which costs memory and takes its allocations with it when it ends. */
#pragma once

#include "cap/budget.h"

/* The calling thread's context and its device. False if it has none on one of the job's GPUs.
 * A context that was made some way we do not see is counted from here on. For a green context, this
 * gives the primary one. */
bool context_current(CUcontext *context, CUdevice *device);

/* Retain and release the device's primary context for the library itself, counting it as if the
 * program had. Retaining fails with out-of-memory if the lot has no room for the context. */
CUresult context_retain_primary(CUdevice device);
void context_release_primary(CUdevice device);
