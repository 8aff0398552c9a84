/* Moving another process's GPU memory to host memory and back, with cuCheckpointProcess*.
 *
 * These start CUDA and can hang for good, so call them in a child that can be killed. A thread of
 * the other process does the work, so that process must not be stopped. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

#define QUOTED(word) #word
#define TEXT_OF(macro) QUOTED(macro)

/* The stages of a suspend, in order. A resume goes through them backwards. */
enum checkpoint_stage {
    CHECKPOINT_RUNNING,
    CHECKPOINT_LOCKED, /* its memory is on the GPU, its work there is done, and its calls block */
    CHECKPOINT_ON_HOST,
};

#define FIRST_CHECKPOINT_DRIVER 570
/* An older one fails on a process that cannot open every GPU, and may leave it unusable. */
#define FIRST_FENCED_CHECKPOINT_DRIVER 575
#define FIRST_CHECKPOINT_DRIVER_TEXT TEXT_OF(FIRST_CHECKPOINT_DRIVER)
#define FIRST_FENCED_CHECKPOINT_DRIVER_TEXT TEXT_OF(FIRST_FENCED_CHECKPOINT_DRIVER)

/* Whether this driver version (0 if unknown) is known to be too old for a fenced process. */
static inline bool checkpoint_needs_every_gpu(int64_t driver)
{
    return driver && driver < FIRST_FENCED_CHECKPOINT_DRIVER;
}

struct checkpointer {
    void *library;
};

/* Loads and starts CUDA. Fails if the driver is missing or too old. */
bool checkpointer_open(struct checkpointer *checkpointer, struct error *err);
/* False if the process has not even loaded CUDA. This does not call the driver, so a job without
 * CUDA can be suspended on a driver that cannot checkpoint. */
bool checkpoint_may_apply(pid_t pid);
/* Whether the driver knows this process as one that uses CUDA. */
bool checkpoint_applies(const struct checkpointer *checkpointer, pid_t pid);
/* Takes the process from its present stage to `goal`. With `halfway`, it stops at
 * CHECKPOINT_LOCKED. */
bool checkpoint_move(const struct checkpointer *checkpointer, pid_t pid, enum checkpoint_stage goal,
                     bool halfway, struct error *err);
