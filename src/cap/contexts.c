#include "cap/contexts.h"

#include <pthread.h>
#include <string.h>

#include "cap/fork.h"
#include "cap/lots.h"
#include "cap/records.h"

/* Threads that start together all retain the primary context, and only one makes it. The driver
 * has them wait for each other too. A zeroed mutex is an unlocked one. */
static pthread_mutex_t primary_mutexes[MOST_DEVICES];

/* The device's primary context, as we last saw it retained. Written under the device's mutex. */
static CUcontext _Atomic primaries[MOST_DEVICES];

void contexts_after_fork(void)
{
    memset(primary_mutexes, 0, sizeof primary_mutexes);
}

/* Returns what this adds to the figures: nothing, if the context was known. */
static struct figures remember(CUcontext context, CUdevice device)
{
    cap_lock();
    bool added = !records_find(RECORD_CONTEXT, (uintptr_t)context) &&
                 records_add((struct record){(uintptr_t)context, RECORD_CONTEXT, device,
                                             .context = context});
    cap_unlock();
    return (struct figures){.contexts = added};
}

static struct figures forget(CUcontext context)
{
    cap_lock();
    struct figures held = records_take_context(context);
    cap_unlock();
    return (struct figures){
        .plain = -held.plain, .managed = -held.managed, .contexts = -held.contexts};
}

static bool device_of(enum record_kind kind, CUcontext context, CUdevice *device)
{
    cap_lock();
    const struct record *record = records_find(kind, (uintptr_t)context);
    if (record)
        *device = record->device;
    cap_unlock();
    return record != NULL;
}

bool context_current(CUcontext *context, CUdevice *device)
{
    if (DRIVER(cuCtxGetCurrent, context) != CUDA_SUCCESS || !*context)
        return false;
    if (device_of(RECORD_CONTEXT, *context, device))
        return true;
    if (device_of(RECORD_GREEN_CONTEXT, *context, device))
        *context = primaries[*device];
    else if (DRIVER(cuCtxGetDevice, device) != CUDA_SUCCESS || !budget_covers(*device))
        return false;
    budget_change(*device, remember(*context, *device));
    return true;
}

static CUresult destroy(__typeof__(cuCtxDestroy) *next, CUcontext context)
{
    CUdevice device;
    if (!device_of(RECORD_CONTEXT, context, &device))
        return next(context);
    struct reservation reservation = budget_announce(device);
    CUresult result = next(context);
    budget_settle(&reservation, result == CUDA_SUCCESS ? forget(context) : (struct figures){0});
    return result;
}

/* Settles the making of a context. False if it was made and, measured, turns out too large. */
static bool settle_context(const struct reservation *reservation, CUresult result,
                           const CUcontext *context)
{
    bool made = result == CUDA_SUCCESS;
    budget_settle(reservation,
                  made ? remember(*context, reservation->device) : (struct figures){0});
    budget_note_result(reservation, result);
    return !made || budget_verify(reservation->device);
}

static CUresult finish_creating(const struct reservation *reservation, CUresult result,
                                CUcontext *context)
{
    if (settle_context(reservation, result, context))
        return result;
    destroy((__typeof__(cuCtxDestroy) *)driver_function(ID_cuCtxDestroy_v2), *context);
    *context = NULL;
    return CUDA_ERROR_OUT_OF_MEMORY;
}

#define CREATE(...)                                    \
    struct reservation reservation;                    \
    if (!call.outermost || !budget_covers(device))     \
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
    struct reservation reservation = budget_announce(device);
    CUresult result = next(device);
    bool ended = primaries[device] && !primary_is_active(device);
    budget_settle(&reservation, ended ? forget(primaries[device]) : (struct figures){0});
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
        primaries[device] = *context;
    if (exists && result == CUDA_SUCCESS)
        budget_change(device, remember(*context, device));
    if (exists || settle_context(&reservation, result, context))
        return result;
    release_primary(device);
    *context = NULL;
    return CUDA_ERROR_OUT_OF_MEMORY;
}

static CUresult retain_in_turn(__typeof__(cuDevicePrimaryCtxRetain) *next, CUcontext *context,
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
    if (!call.outermost || !budget_covers(device))
        return next(context, device);
    return retain_in_turn(next, context, device);
}

CUresult context_retain_primary(CUdevice device)
{
    return retain_in_turn(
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
        if (!call.outermost || !budget_covers(device))  \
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
