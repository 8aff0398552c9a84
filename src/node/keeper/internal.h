/* What the parts of a keeper share. */
#pragma once

#include <signal.h>

#include "base/process.h"
#include "node/fence/fence.h"
#include "node/keeper/growth.h"
#include "node/keeper/keeper.h"
#include "node/watchdog/monitor.h"
#include "nvidia/mps/service.h"

/* What a keeper's process carries from one job to the next. */
struct keeper_state {
    int64_t born;
    struct fence fence;
};

struct keeper {
    struct launch *launch;
    struct outcome *outcome;
    const char *record_path; /* of the record that the job knows */
    int record_fd;
    struct keeper_state *post;
    bool foreground;
    char *const *daemon_env;
    const struct observer *observer; /* NULL unless the job is a scheduler's */
    sigset_t first_mask;             /* of signals, before the keeper blocked those it handles */

    struct strings other_nodes; /* what the fence has to hide */
    struct watchdog watchdog;
    struct monitor monitor;
    struct growth growth;
    struct sampler sampler;
    bool has_spawned_daemon;
    struct sample *sample;
    struct mps mps;
    bool interrupted; /* somebody has signalled the job to end */

    pid_t child;                /* 0 once it has been reaped */
    struct processes strangers; /* children from before the exec of gpulot, and not the job's */
};

/* Makes this process a keeper of queued jobs, in a session of its own. */
struct keeper_state keeper_state_open(void);
void keeper_state_free(struct keeper_state *post);
/* Closes `record_fd` and the lot's descriptors. False if the record could not be written. */
bool keeper_run_queued(struct keeper_state *post, const char *record_path, int record_fd,
                       struct record *record, struct error *err);

/* What CUDA_VISIBLE_DEVICES calls one of the job's GPUs where no kernel fence renumbers them. */
int unfenced_index(const struct keeper *keeper, const struct lot_gpu *gpu);
void job_environment(struct keeper *keeper, bool kernel_fenced, struct strings *env);
/* The submitter's CPUs, or those of them that are near the GPUs. */
cpu_set_t job_cpus(const struct launch *launch);

/* For a launch by the system daemon. The launch then names the user's own directories. */
bool user_become(struct keeper *keeper, struct error *err);
/* These two do nothing for any other launch. The first is for the job's process. */
bool user_borrow_root(const struct launch *launch, struct error *err);
void user_give_up_root(const struct launch *launch);

bool child_find_other_nodes(struct keeper *keeper, struct error *err);
/* Starts the job inside the best fence that works. On failure, sets the outcome's exit code. */
bool child_start(struct keeper *keeper, struct error *err);
/* Looks in a failed job's log for signs that the fence broke it. */
void child_find_remedy(struct keeper *keeper);

/* Returns when the job and all that it started have ended, with the outcome's state set. */
void supervise(struct keeper *keeper);
/* Blocks the signals that supervise() takes. */
void supervise_prepare(struct keeper *keeper);

/* These do nothing for a job without --mps. One that cannot have MPS runs without, with a note. */
bool under_mps_begin(struct keeper *keeper, struct error *err);
/* Keeps the deaths that the signal will cause from harming the other clients. */
void under_mps_before_signal(const struct keeper *keeper, const struct processes *targets,
                             int signal);
/* Marks the outcome if the job may have died of a client's fault. */
void under_mps_end(struct keeper *keeper);

bool watch_open(struct keeper *keeper, struct error *err);
/* Measures the job. Returns true, with the outcome's reason set, if it must be ended. */
bool watch_tick(struct keeper *keeper);
void watch_close(struct keeper *keeper);
