/* Finding, from outside, a thread that waits in NVIDIA's driver.
 *
 * A checkpointed process blocks at its next CUDA call, and that call need not pass any hook: it may
 * be linked, or come from one of the driver's private tables. Such a thread sleeps in the kernel,
 * with an address in the driver's code near the top of its stack. So do the driver's own threads,
 * and earlier calls leave such addresses behind. Those are told apart by a look at the process from
 * before it was checkpointed.
 *
 * A running thread does not show where it is, so one that seems to spin is reported too. The rules
 * err towards reporting a thread that is not blocked. */
#pragma once

#include "base/process.h"

/* An address in the driver's code, and where a thread had it. */
struct driver_address {
    pid_t thread;
    uintptr_t stack_pointer, place, address;
};

/* A thread that has been running at every look since `since_ms`, with no more page faults. */
struct running_thread {
    pid_t thread;
    int64_t faults, since_ms;
};

struct thread_watch {
    struct process process;
    uintptr_t code_start, code_end; /* of the driver's library */
    struct driver_addresses {
        LIST(struct driver_address);
    } harmless;
    struct running_threads {
        LIST(struct running_thread);
    } running;
};

/* Takes the first look at `process`, which must have loaded the driver. Fails if its threads cannot
 * be read, which takes the right to trace it. Free `watch` even after a failure. */
bool thread_watch_begin(struct thread_watch *watch, const struct process *process,
                        struct error *err);
/* Returns a thread that has come to wait in the driver since then, or that can no longer be read.
 * Returns 0 if there is none. `now_ms` is on the monotonic clock. */
pid_t thread_watch_find_blocked(struct thread_watch *watch, int64_t now_ms);
/* Whether the process has called exec since then, and so has lost its memory on the GPU. */
bool thread_watch_sees_new_program(const struct thread_watch *watch);
void thread_watch_free(struct thread_watch *watch);
