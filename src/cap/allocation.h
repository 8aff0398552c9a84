/* The steps that every allocation in a context shares, whatever its kind. */
#pragma once

#include "cap/budget.h"
#include "cap/records.h"

struct allocation {
    struct record record; /* the caller gives its kind and bytes */
    struct reservation reservation;
    bool counted;
};

/* Before the driver is asked. False if the allocation must be refused. */
bool allocation_begin(const struct call *call, struct allocation *allocation);
/* After. `key` is the address or handle, and matters only on success. Returns `result`. */
CUresult allocation_end(struct allocation *allocation, CUresult result, uint64_t key);

/* The record goes before the driver frees, since another thread may get the address at once. */
struct allocation release_begin(const struct call *call, enum record_kind kind, uint64_t key);
CUresult release_end(const struct allocation *allocation, CUresult result);
