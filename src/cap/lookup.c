/* Hands out the hooks to programs that look the driver's functions up instead of linking them.
 *
 * The CUDA runtime, static or shared, finds cuGetProcAddress with dlsym and everything else with
 * that. The real lookup is always made first, and only an answer that is the driver's own function
 * is replaced. */
#include <dlfcn.h>
#include <string.h>

#include "cap/driver.h"
#include "cap/loader.h"
#include "cap/use.h"

#define PUBLIC_NAME(name, base, version) {#base, version},
static const struct {
    char name[40];
    int version;
} public_names[HOOKED_COUNT] = {HOOKED_FUNCTIONS(PUBLIC_NAME)};

static void *hook_of(enum function function)
{
#define HOOK_CASE(name, base, version) \
    case ID_##name:                    \
        return (void *)(name);
    switch (function) {
        HOOKED_FUNCTIONS(HOOK_CASE)
    default:
        return NULL;
    }
}

struct hook {
    void *function; /* NULL if the name has no hook */
    void *real;     /* NVIDIA's own, if the program has loaded it */
};

static struct hook cuda_hook_named(const char *name)
{
    for (enum function function = 0; function < HOOKED_COUNT; function++)
        if (strcmp(name, driver_function_name(function)) == 0)
            return (struct hook){hook_of(function),
                                 driver_is_loaded() ? driver_function(function) : NULL};
    return (struct hook){0};
}

static struct hook nvml_hook_named(const char *name)
{
#define NVML_HOOK_ADDRESS(name) (void *)(name),
    void *const hooks[] = {HOOKED_NVML_FUNCTIONS(NVML_HOOK_ADDRESS)};
    for (enum nvml_function function = 0; function < NVML_HOOKED_COUNT; function++)
        if (strcmp(name, nvml_function_name(function)) == 0)
            return (struct hook){hooks[function],
                                 nvml_is_loaded() ? nvml_function(function) : NULL};
    return (struct hook){0};
}

/* True if `*answer` is to be returned in place of what the real dlsym would say. */
static __attribute__((noinline)) bool replace_symbol(void *handle, const char *name, void **answer)
{
    struct hook hook = name[0] == 'c' ? cuda_hook_named(name) : nvml_hook_named(name);
    if (!hook.function && handle != RTLD_DEFAULT && use_is_tracked(name))
        return (*answer = use_wrap(loader_next_dlsym()(handle, name)));
    if (!hook.function)
        return false;
    lookup_function *look_up = loader_dlsym();
    void *found = look_up(handle, name);
    if (found && found == hook.real) {
        *answer = hook.function;
        return true;
    }
    /* Without the real library, finding our hook must not look like finding CUDA. The failed lookup
     * also sets dlerror(). */
    *answer = NULL;
    return found == hook.function && !hook.real && !look_up(RTLD_NEXT, name);
}

/* Kept out of dlsym(): taking a local's address there would prevent its tail call. */
struct replacement {
    void *answer;
    bool made;
};

static __attribute__((noinline)) struct replacement replacement_for(void *handle, const char *name)
{
    struct replacement replacement = {0};
    replacement.made = replace_symbol(handle, name, &replacement.answer);
    return replacement;
}

/* RTLD_NEXT and RTLD_DEFAULT depend on who calls, which the real dlsym learns from its return
 * address: it must be jumped to, not called. Sanitizers come here before strcmp() works. */
EXPORTED void *dlsym(void *restrict handle, const char *restrict name)
{
    if (handle != RTLD_NEXT &&
        ((name[0] == 'c' && name[1] == 'u') || (name[0] == 'n' && name[1] == 'v'))) {
        struct replacement replacement = replacement_for(handle, name);
        if (replacement.made)
            return replacement.answer;
    }
    return loader_next_dlsym()(handle, name);
}

/* One name can mean several functions with different parameters, and a newer driver may add more.
 * So we ask the driver whether `found` is the version that this hook replaces. */
static bool is_hooked_version(enum function function, const void *found)
{
    const char *suffix = strrchr(driver_function_name(function), '_');
    cuuint64_t stream = suffix && strcmp(suffix, "_ptsz") == 0
                            ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM
                            : CU_GET_PROC_ADDRESS_LEGACY_STREAM;
    void *address = NULL;
    return driver_function(function) &&
           DRIVER(cuGetProcAddress, public_names[function].name, &address,
                  public_names[function].version, stream) == CUDA_SUCCESS &&
           address == found;
}

static CUresult replace_address(CUresult result, const char *symbol, void **address)
{
    if (result != CUDA_SUCCESS || !symbol || !address || !*address)
        return result;
    enum function chosen = HOOKED_COUNT;
    for (enum function function = 0; function < HOOKED_COUNT && chosen == HOOKED_COUNT; function++)
        if (*address == driver_function(function))
            chosen = function;
    for (enum function function = 0; function < HOOKED_COUNT && chosen == HOOKED_COUNT; function++)
        if (strcmp(symbol, public_names[function].name) == 0 &&
            is_hooked_version(function, *address))
            chosen = function;
    if (chosen != HOOKED_COUNT)
        *address = hook_of(chosen);
    else if (use_is_tracked(symbol))
        *address = use_wrap(*address);
    return result;
}

CUresult cuGetProcAddress(const char *symbol, void **function, int version, cuuint64_t flags)
{
    HOOK(cuGetProcAddress);
    return replace_address(next(symbol, function, version, flags), symbol, function);
}

CUresult cuGetProcAddress_v2(const char *symbol, void **function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *status)
{
    HOOK(cuGetProcAddress_v2);
    return replace_address(next(symbol, function, version, flags, status), symbol, function);
}

/* A program that links AddressSanitizer's shared runtime aborts if any library is loaded before
 * it. This one replaces nothing that the sanitizer needs. */
EXPORTED const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
