/* Every kind of GPU memory, behind one pair of functions. */
#pragma once

#include "route.h"

struct held {
    const struct kind *kind;
    size_t bytes;
    CUdeviceptr address;
    CUmemGenericAllocationHandle handle;
    void *object; /* an array, a pool, a graph or a context */
};

struct kind {
    const char *name;
    CUresult (*take)(const struct route *route, struct held *held);
    void (*give_back)(const struct route *route, const struct held *held);
};

/* NULL if there is none of that name. */
const struct kind *kind_named(const char *name);

/* Makes a green context with all the device's multiprocessors, and makes it current. */
CUresult green_context_create(const struct route *route, CUdevice device, CUgreenCtx *green);
