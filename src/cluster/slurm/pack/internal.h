/* What the parts of the worker share. */
#pragma once

#include "cluster/slurm/pack/chunks.h"
#include "cluster/slurm/pack/results.h"
#include "node/keeper/launch.h"
#include "queue/client/admission.h"

#define NEVER INT64_MAX

/* A task in one of our chunks that has no result yet. */
struct todo {
    int64_t task;
    int64_t starts;   /* here and in earlier allocations */
    int64_t failures; /* here */
    bool avoids_mps;  /* after a fault under it */
    bool interrupted; /* it was running when an earlier allocation ended */
};

struct todos {
    LIST(struct todo);
};

struct script_run {
    struct todo todo;
    uint64_t key;
    struct launch launch;
    char *record_path;
    pid_t keeper;      /* 0 once it has exited */
    int keeper_status; /* from waitpid() */
};

struct worker {
    struct round round;
    struct machine machine;
    struct admission admission;
    struct context context;
    int64_t job;
    struct result_log log;
    struct chunks chunks;
    int64_t *unfinished;  /* of each chunk that we hold, how many tasks */
    struct todos waiting; /* the next is last */
    struct {
        LIST(struct script_run);
    } runs;
    struct demand last_demand; /* that was placed */

    /* On the monotonic clock: */
    int64_t deadline_ms; /* by which every script must have ended */
    int64_t scan_due_ms;
    int64_t resume_ms; /* before which nothing starts, after a keeper could not start its script */

    struct allocations allocations;
    bool has_abandoned;   /* as far as the last survey shows */
    bool expects_orphans; /* an allocation with unfinished chunks is ending */
    bool out_of_time;     /* a script was left for want of it */
    int64_t results;
    int64_t longest_unlimited_ms; /* of the scripts with no time limit that have succeeded */
};

/* next_tasks.c: which tasks are ours. */
/* Fills `waiting` from another chunk, if there is one to be had. */
bool next_tasks_take(struct worker *worker, struct error *err);
/* Logs a result. With the last one of its chunk, the chunk is done. */
bool next_tasks_finish(struct worker *worker, const struct result *result, struct error *err);

/* runs.c: a script from its claim to its result. */
enum progress {
    MOVED_ON, /* the next task was started, refused or left */
    NO_ROOM,
    BROKEN,
};
enum progress runs_start_next(struct worker *worker, struct error *err);
bool runs_have_room(struct worker *worker);
void runs_reap(struct worker *worker);
/* Gives results to the runs that were reaped. */
bool runs_conclude(struct worker *worker, struct error *err);
/* Ends the rest, which get none. */
void runs_abandon(struct worker *worker, int64_t patience_ms);
