#include "route.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void must_succeed(const char *call, CUresult result)
{
    if (result == CUDA_SUCCESS)
        return;
    fprintf(stderr, "cap-client: %s failed with error %d\n", call, result);
    exit(1);
}

bool route_parse(const char *word, struct route *route)
{
    static const char *const names[] = {"linked",  "dlsym",      "default",
                                        "address", "address-v2", "around"};
    size_t length = strcspn(word, "+");
    route->per_thread = strcmp(word + length, "+per-thread") == 0;
    for (route->kind = 0; route->kind <= ROUTE_AROUND; route->kind++)
        if (strlen(names[route->kind]) == length && strncmp(word, names[route->kind], length) == 0)
            return route->per_thread || !word[length];
    return false;
}

/* As the CUDA runtime does: even cuGetProcAddress is asked for through cuGetProcAddress. */
static void *by_address(const struct route *route, void *driver, const char *name, int version)
{
    char base[64];
    snprintf(base, sizeof base, "%.*s", (int)strcspn(name, "_"), name);
    cuuint64_t flags = route->per_thread ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM : 0;
    void *finder, *function;
    if (route->kind == ROUTE_ADDRESS) {
        finder = dlsym(driver, "cuGetProcAddress");
        MUST(((__typeof__(cuGetProcAddress) *)finder)("cuGetProcAddress", &finder, 11030, 0));
        MUST(((__typeof__(cuGetProcAddress) *)finder)(base, &function, version, flags));
    } else {
        finder = dlsym(driver, "cuGetProcAddress_v2");
        MUST(((__typeof__(cuGetProcAddress_v2) *)finder)("cuGetProcAddress", &finder, 12000, 0,
                                                         NULL));
        MUST(((__typeof__(cuGetProcAddress_v2) *)finder)(base, &function, version, flags, NULL));
    }
    return function;
}

void *route_find(const struct route *route, const char *name, void *linked, int version)
{
    if (route->kind == ROUTE_LINKED) {
        must_succeed(name, linked ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND);
        return linked;
    }
    void *driver = dlopen(CUDA_LIBRARY, RTLD_NOW), *function;
    if (route->kind == ROUTE_ADDRESS || route->kind == ROUTE_ADDRESS_V2) {
        function = by_address(route, driver, name, version);
    } else if (route->kind == ROUTE_AROUND) {
        __typeof__(dlsym) *plain =
            (__typeof__(dlsym) *)dlsym(dlopen("libdl.so.2", RTLD_NOW), "dlsym");
        function = plain(driver, name);
    } else {
        function = dlsym(route->kind == ROUTE_DLSYM ? driver : RTLD_DEFAULT, name);
    }
    must_succeed(name, function ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND);
    return function;
}
