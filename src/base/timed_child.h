/* Runs a function in a child process with a time limit, for work that can hang, such as a call to
 * the GPU driver, or that leaves its process unfit for anything else. */
#pragma once

#include "base/text.h"

enum {
    CHILD_TIMED_OUT = -1
};

struct timed_child {
    int status;   /* its exit status, 128 + N if signal N ended it, or CHILD_TIMED_OUT */
    char *output; /* the first 64 KiB of its standard output and error, trimmed; never NULL */
};

/* Calls `work`, which returns the exit status, in a child that has its own process group, default
 * signal handling, no input and none of our other descriptors. After `timeout_ms` the group gets
 * SIGTERM, and a second later SIGKILL. A child that even that does not end is not waited for. */
struct timed_child timed_child_run(int (*work)(void *context), void *context, int64_t timeout_ms);
/* A `work` function that runs a program from PATH. `context` is its argv. */
int timed_child_exec(void *context);
void timed_child_free(struct timed_child *child);
