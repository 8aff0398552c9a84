/* This process's own figures for one device. They are copied to its slot in every lot, so a slot
 * that was lost (a program can close any descriptor) is made good by the next call. */
#pragma once

#include "cap/driver.h"
#include "cap/lots.h"

enum {
    MOST_DEVICES = COUNT_MOST_GPUS
};

/* See struct count_holding. */
struct figures {
    int64_t plain;
    int64_t pooled;
    int64_t managed;
    int64_t contexts;
};

struct reservation {
    CUdevice device;
    int64_t bytes;
};

/* The device as one lot knows it. */
struct share {
    struct lot *lot;
    size_t place;
    struct count_gpu *gpu;
    int64_t checked_bytes; /* the job's total when we last had it measured near the lot */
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
/* Frees the slots of dead processes in each of its lots. Call it without the mutex. */
void account_sweep(struct account *account);

/* Whether the device is one of the job's. The functions below take no other. */
bool is_job_device(CUdevice device);
/* Of no bytes: it tells the keeper that the figures are about to change. */
struct reservation account_begin_call(CUdevice device);
/* Ends a reservation, with what the driver call turned out to add or take away. */
void account_end_call(const struct reservation *reservation, struct figures change);
void account_add(CUdevice device, struct figures change);
/* For a call that changed the process's overhead: earlier measurements no longer count as fresh. */
void account_note_change(CUdevice device);
