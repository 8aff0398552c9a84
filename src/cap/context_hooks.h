/* The calls that create and destroy contexts, the primary ones included. */
#pragma once

#include "cap/driver.h"

/* Retain and release the device's primary context for the library itself, counting it as if the
 * program had. Retaining fails with out-of-memory if the lot has no room for the context. */
CUresult context_retain_primary(CUdevice device);
void context_release_primary(CUdevice device);
