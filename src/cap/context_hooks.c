#include "cap/context_hooks.h"

#include <pthread.h>
#include <string.h>

#include "cap/budget.h"
#include "cap/contexts.h"
#include "cap/fork.h"

/* Threads that start together all retain the primary context, and only one makes it. The driver
 * has them wait for each other too. A zeroed mutex is an unlocked one. */
static pthread_mutex_t primary_mutexes[MOST_DEVICES];

static void reset_in_child(void)
{
    memset(primary_mutexes, 0, sizeof primary_mutexes);
}
RESET_AFTER_FORK(reset_in_child);

static CUresult destroy(__typeof__(cuCtxDestroy) *next, CUcontext context)
{
    CUdevice device;
    if (!context_device(RECORD_CONTEXT, context, &device))
        return next(context);
    struct reservation reservation = account_begin_call(device);
    CUresult result = next(context);
    account_end_call(&reservation,
                     result == CUDA_SUCCESS ? context_remove(context) : (struct figures){0});
    return result;
}

/* Ends the reservation for a new context. False if it was created but turns out not to fit. */
static bool end_creation(const struct reservation *reservation, CUresult result,
                         const CUcontext *context)
{
    bool made = result == CUDA_SUCCESS;
    account_end_call(reservation,
                     made ? context_add(*context, reservation->device) : (struct figures){0});
    budget_report_denial(reservation, result);
    return !made || budget_verify(reservation->device);
}

static CUresult finish_creating(const struct reservation *reservation, CUresult result,
                                CUcontext *context)
{
    if (end_creation(reservation, result, context))
        return result;
    destroy((__typeof__(cuCtxDestroy) *)driver_function(ID_cuCtxDestroy_v2), *context);
    *context = NULL;
    return CUDA_ERROR_OUT_OF_MEMORY;
}

#define CREATE(...)                                    \
    struct reservation reservation;                    \
    if (!call.outermost || !is_job_device(device))     \
        return next(__VA_ARGS__);                      \
    if (!budget_reserve_context(device, &reservation)) \
        return CUDA_ERROR_OUT_OF_MEMORY;               \
    return finish_creating(&reservation, next(__VA_ARGS__), context)

CUresult cuCtxCreate_v2(CUcontext *context, unsigned flags, CUdevice device)
{
    HOOK(cuCtxCreate_v2);
    CREATE(context, flags, device);
}

CUresult cuCtxCreate_v3(CUcontext *context, CUexecAffinityParam *affinities, int count,
                        unsigned flags, CUdevice device)
{
    HOOK(cuCtxCreate_v3);
    CREATE(context, affinities, count, flags, device);
}

CUresult cuCtxCreate_v4(CUcontext *context, CUctxCreateParams *parameters, unsigned flags,
                        CUdevice device)
{
    HOOK(cuCtxCreate_v4);
    CREATE(context, parameters, flags, device);
}

CUresult cuGLCtxCreate_v2(CUcontext *context, unsigned flags, CUdevice device)
{
    HOOK(cuGLCtxCreate_v2);
    CREATE(context, flags, device);
}

#define HOOK_END(name)                                                  \
    CUresult name(CUcontext context)                                    \
    {                                                                   \
        HOOK(name);                                                     \
        return call.outermost ? destroy(next, context) : next(context); \
    }

HOOK_END(cuCtxDestroy)
HOOK_END(cuCtxDestroy_v2)
/* A context that outlives this, having been attached twice, is found again when it is next used. */
HOOK_END(cuCtxDetach)

static bool primary_is_active(CUdevice device)
{
    unsigned flags;
    int active = 0;
    DRIVER(cuDevicePrimaryCtxGetState, device, &flags, &active);
    return active;
}

/* `next` releases or resets. Either may or may not end the context. */
static CUresult end_primary(__typeof__(cuDevicePrimaryCtxReset) *next, CUdevice device)
{
    struct reservation reservation = account_begin_call(device);
    CUresult result = next(device);
    bool ended = primary_contexts[device] && !primary_is_active(device);
    account_end_call(&reservation,
                     ended ? context_remove(primary_contexts[device]) : (struct figures){0});
    return result;
}

static void release_primary(CUdevice device)
{
    end_primary(
        (__typeof__(cuDevicePrimaryCtxRelease) *)driver_function(ID_cuDevicePrimaryCtxRelease),
        device);
}

static CUresult retain_primary(__typeof__(cuDevicePrimaryCtxRetain) *next, CUcontext *context,
                               CUdevice device)
{
    struct reservation reservation;
    bool exists = primary_is_active(device);
    if (!exists && !budget_reserve_context(device, &reservation))
        return CUDA_ERROR_OUT_OF_MEMORY;
    CUresult result = next(context, device);
    if (result == CUDA_SUCCESS)
        primary_contexts[device] = *context;
    if (exists && result == CUDA_SUCCESS)
        account_add(device, context_add(*context, device));
    if (exists || end_creation(&reservation, result, context))
        return result;
    release_primary(device);
    *context = NULL;
    return CUDA_ERROR_OUT_OF_MEMORY;
}

static CUresult retain_with_lock(__typeof__(cuDevicePrimaryCtxRetain) *next, CUcontext *context,
                                 CUdevice device)
{
    pthread_mutex_lock(&primary_mutexes[device]);
    CUresult result = retain_primary(next, context, device);
    pthread_mutex_unlock(&primary_mutexes[device]);
    return result;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    HOOK(cuDevicePrimaryCtxRetain);
    if (!call.outermost || !is_job_device(device))
        return next(context, device);
    return retain_with_lock(next, context, device);
}

CUresult context_retain_primary(CUdevice device)
{
    return retain_with_lock(
        (__typeof__(cuDevicePrimaryCtxRetain) *)driver_function(ID_cuDevicePrimaryCtxRetain),
        &(CUcontext){0}, device);
}

void context_release_primary(CUdevice device)
{
    pthread_mutex_lock(&primary_mutexes[device]);
    release_primary(device);
    pthread_mutex_unlock(&primary_mutexes[device]);
}

#define HOOK_END_OF_PRIMARY(name)                       \
    CUresult name(CUdevice device)                      \
    {                                                   \
        HOOK(name);                                     \
        if (!call.outermost || !is_job_device(device))  \
            return next(device);                        \
        pthread_mutex_lock(&primary_mutexes[device]);   \
        CUresult result = end_primary(next, device);    \
        pthread_mutex_unlock(&primary_mutexes[device]); \
        return result;                                  \
    }

HOOK_END_OF_PRIMARY(cuDevicePrimaryCtxRelease)
HOOK_END_OF_PRIMARY(cuDevicePrimaryCtxRelease_v2)
HOOK_END_OF_PRIMARY(cuDevicePrimaryCtxReset)
HOOK_END_OF_PRIMARY(cuDevicePrimaryCtxReset_v2)
