/* A user's own preloaded library, which finds what it wraps in the two usual ways. */

#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

#include "nvidia/cuda.h"

/* If RTLD_NEXT were taken from the cap library's place, this would find itself. */
int puts(const char *text) // NOLINT(readability-inconsistent-declaration-parameter-name)
{
    __typeof__(puts) *next = (__typeof__(puts) *)dlsym(RTLD_NEXT, "puts");
    if (next == puts)
        _exit(3);
    fputs("> ", stdout);
    return next(text);
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t bytes)
{
    void *driver = dlopen(CUDA_LIBRARY, RTLD_NOW);
    printf("saw %zu MiB\n", bytes >> 20);
    return ((__typeof__(cuMemAlloc_v2) *)dlsym(driver, "cuMemAlloc_v2"))(address, bytes);
}
