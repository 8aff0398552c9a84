/* A keeper's child that stops the job and moves its GPU memory, or brings both back. It goes by
 * the state that it finds each process in, so one mover can undo what another left half done. */
#pragma once

#include "base/process.h"

enum {
    MOST_MOVED = 4096
};

/* Shared by the keeper and its movers. */
struct checkpoint_log {
    bool done;
    char problem[256];
    char cuda_refusal[256]; /* if set, a job that uses CUDA must not be moved, for this reason */
    size_t count;
    struct process moved[MOST_MOVED]; /* all that may not be running, as far as CUDA goes */
};

struct checkpoint_log *checkpoint_log_open(struct error *err);
void checkpoint_log_close(struct checkpoint_log *log);

/* With `out`, every process of the job ends up stopped; otherwise the keeper continues them. */
pid_t checkpoint_worker_start(struct checkpoint_log *log,
                              bool out); /* 0 if no process could be made */
/* These need no descriptor, so a shortage is never taken for its death. */
bool checkpoint_worker_is_running(pid_t worker);
void checkpoint_worker_kill(pid_t worker);
