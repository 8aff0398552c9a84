/* cuGetProcAddress, over the functions that the other files register as the library loads. */

#include <string.h>

#include "sim/cuda/driver.h"

static struct proc *procs;

void proc_register(struct proc *proc)
{
    proc->next = procs;
    procs = proc;
}

static bool is_better(const struct proc *proc, const struct proc *best)
{
    if (best && proc->per_thread_stream != best->per_thread_stream)
        return proc->per_thread_stream;
    return !best || proc->since_version > best->since_version;
}

/* Finding nothing is a success here, with a null function and the reason in `status`. */
CUresult cuGetProcAddress_v2(const char *symbol, void **function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *status)
{
    if (!symbol || !function || (version > OLD_DRIVER_VERSION && version > driver_version()) ||
        flags > CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM)
        return CUDA_ERROR_INVALID_VALUE;
    const struct proc *best = NULL;
    CUdriverProcAddressQueryResult failure = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    for (const struct proc *proc = procs; proc; proc = proc->next) {
        if (strcmp(proc->name, symbol) != 0 ||
            (proc->per_thread_stream && flags != CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM))
            continue;
        failure = CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
        if (proc->since_version <= version && is_better(proc, best))
            best = proc;
    }
    *function = best ? best->function : NULL;
    if (status)
        *status = best ? CU_GET_PROC_ADDRESS_SUCCESS : failure;
    return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char *symbol, void **function, int version, cuuint64_t flags)
{
    TRY(cuGetProcAddress_v2(symbol, function, version, flags, NULL));
    return *function ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

REGISTER_PROC(cuGetProcAddress, cuGetProcAddress, 11030);
REGISTER_PROC(cuGetProcAddress, cuGetProcAddress_v2, 12000);
