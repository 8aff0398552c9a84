/* A keeper is one process that sees one job from its start until its last process is gone. It is
 * the job's subreaper, clock and watchdog, and it outlives the daemon. */
#pragma once

#include "node/keeper/record.h"

/* Exit codes that are not the job's own, as in timeout(1). */
enum {
    EXIT_NO_ROOM = 75, /* EX_TEMPFAIL */
    EXIT_TIME_LIMIT = 124,
    EXIT_KEEPER_FAILED = 125,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127
};

/* Keeps a job in the foreground, with this process's descriptors, terminal and signals, and then
 * releases its lot. `outer_env` is for a daemon that the job may need. The caller reports
 * `outcome`. */
void keeper_run_foreground(struct launch *launch, const struct strings *outer_env,
                           struct outcome *outcome);

/* A queue's keeper exits with this if the machine lacked something that it needed to start its job,
 * whose record then says that it never ran. */
enum {
    EXIT_TRY_LATER = 75
};
/* Whether a keeper's wait status says that the machine lacked something that it needed. */
bool keeper_exit_is_shortage(int status);
/* Whether it says that the keeper crashed or gave up: see `keeper_failed` in core/job/attempt.h. */
bool keeper_exit_is_failure(int status);
/* Whether a keeper that failed so is to exit with EXIT_TRY_LATER. */
bool start_failure_is_temporary(const struct error *err);

struct observer {
    /* Before each attempt to start the job, with the environment that it is to have. */
    void (*starting)(void *context, const struct strings *env);
    /* Whenever its peak, or what it was refused, has changed. */
    void (*measured)(void *context, const struct outcome *outcome);
    void *context;
};

/* Likewise for a job of a cluster's scheduler, with its record at `record_path`. To gpulot
 * commands inside it, that is an allocation and not a job of their own queue. */
void keeper_run_for_scheduler(struct launch *launch, const char *record_path,
                              const struct observer *observer, struct outcome *outcome);
