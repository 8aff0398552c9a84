/* This process's own figures for one device. They are copied to its slot in every lot, so a slot
 * that was lost (a program can close any descriptor) is made good by the next call. */
#pragma once

#include "cap/budget.h"
#include "cap/lots.h"

/* The device as one lot knows it. */
struct share {
    struct lot *lot;
    size_t place;
    struct count_gpu *gpu;
    int64_t vetted_bytes; /* the job's total when we last had it measured near the lot */
};

struct account {
    struct figures figures;
    int64_t pending;
    int64_t calls;
    int64_t changed_us;
    int64_t awaited, blocked; /* those of the thread that asked last */
    int share_count;
    struct share shares[];
};

#define FOR_EACH_SHARE(name, account)               \
    for (struct share * (name) = (account)->shares; \
         (name) < (account)->shares + (account)->share_count; (name)++)

/* Without the mutex. NULL if the driver knows no such device. */
struct account *account_of(CUdevice device);
/* What the whole job has on the device, with its strays. */
struct count_usage share_usage(const struct share *share);
/* With the mutex. */
void account_publish(struct account *account);
