/* The ways in which a program can reach a function of the driver. */
#pragma once

#include <stdbool.h>

#include "nvidia/cuda.h"

enum route_kind {
    ROUTE_LINKED,
    ROUTE_DLSYM,
    ROUTE_DEFAULT, /* dlsym(RTLD_DEFAULT, ...) */
    ROUTE_ADDRESS,
    ROUTE_ADDRESS_V2,
    ROUTE_AROUND, /* with the C library's own dlsym, which no hook sees */
};

struct route {
    enum route_kind kind;
    bool per_thread;
};

bool route_parse(const char *word, struct route *route);
void *route_find(const struct route *route, const char *name, void *linked, int version);

/* Weak, so that the clients still start with a driver that lacks them. */
#pragma weak cuDeviceGetDevResource
#pragma weak cuDevResourceGenerateDesc
#pragma weak cuGreenCtxCreate
#pragma weak cuGreenCtxDestroy
#pragma weak cuCtxFromGreenCtx
#pragma weak cuMemGetDefaultMemPool
#pragma weak cuMemGetMemPool
#pragma weak cuMemSetMemPool

/* These call a function by way of `route`, as CUDA `version` would. */
#define AS_OF(version, name, ...) \
    ((__typeof__(name) *)route_find(route, #name, (void *)(name), version))(__VA_ARGS__)
#define VIA(name, ...) AS_OF(12000, name, __VA_ARGS__)
#define OF_CUDA_12_4(name, ...) AS_OF(12040, name, __VA_ARGS__)
#define OF_CUDA_13(name, ...) AS_OF(13000, name, __VA_ARGS__)
#define IN_STREAM(name, ...) \
    (route->per_thread ? VIA(name##_ptsz, __VA_ARGS__) : VIA(name, __VA_ARGS__))

/* Ends the program unless the call succeeds. */
#define MUST(call) must_succeed(#call, call)
void must_succeed(const char *call, CUresult result);
