/* What a keeper is told, and what it tells. */
#pragma once

#include "core/job/card_full.h"
#include "core/job/sizing.h"
#include "core/job/spec.h"
#include "core/job/state.h"
#include "core/job/suspension.h"
#include "core/script/script.h"
#include "node/machine/lot.h"

struct limit {
    int64_t resource, soft, hard; /* as for setrlimit() */
};

/* A user, as the kernel vouches for one. */
struct account {
    int64_t uid, gid;
    struct buffer groups; /* an array of gid_t */
};

/* What the jobs of one submit inherit from it. */
struct context {
    struct strings env;
    char *directory;
    char *user;
    int64_t umask;
    int64_t niceness;
    char *cpus; /* those that it may use, as node/machine/cpus.h writes them */
    struct {
        LIST(struct limit);
    } limits;
    /* For the system daemon, which fills in the account itself: */
    struct account account;
    char *log_dir; /* the user's own, for jobs that name no log */
};

extern const struct field context_fields[];

/* That of this process, but with `env`. */
bool context_capture(struct context *context, const struct strings *env, struct error *err);
/* Whether a child of this process can be given its limits and niceness. */
bool context_is_within_reach(const struct context *context);
void context_free(struct context *context);

struct array_shape {
    int64_t count, min, max, step;
};

extern const struct field array_shape_fields[];

struct launch {
    int64_t id; /* 0 for `gpulot run` */
    int64_t attempt;
    int64_t array_id, array_index;
    struct array_shape array;
    struct job_spec spec; /* with a complete request, and absolute paths in place of patterns */
    struct context context;
    struct lot lot;
    struct sizing sizing; /* of an automatic lot, whose first size is in the request */
    /* Of the machine: */
    char *boot;
    char *local_dir, *device_dir, *sampler_path;
    struct strings nodes; /* every GPU's, in the order of their indexes */
    int64_t kill_grace_seconds;
    int64_t by_system;      /* the keeper starts as root, and becomes the account's user */
    struct strings cgroups; /* directories, for the job to join */
};

extern const struct field launch_fields[];

void launch_describe_machine(struct launch *launch, const struct machine *machine);
char *launch_default_log(const struct launch *launch, const struct home *home);
/* It points into `launch` and `host`. */
struct job_identity launch_identity(const struct launch *launch, const char *host);
/* Turns the spec's directory and file name patterns into absolute paths. */
void launch_resolve_files(struct launch *launch, const struct home *home);
void launch_free(struct launch *launch);

/* The numbers are in the store. */
enum mps_use {
    MPS_UNUSED = 0,
    MPS_USED = 1,
    MPS_FAULTED = 2, /* it failed after a fault there, which may have been any client's */
    MPS_AVOIDED = 3  /* an earlier attempt did */
};

struct outcome {
    int64_t started_ms; /* since 1970; written before the job's process exists */
    int64_t keeper_pid, keeper_born;
    int64_t job_pid, job_born;
    char *token;        /* GPULOT_RECORD, if it is not the path of this record */
    char *fence;        /* the level's name, or FENCE_NOT_NEEDED */
    char *fence_reason; /* why it is not the first choice, or NULL */
    int64_t peak_mib, hit_lot, wanted_mib;
    struct card_full card_full;
    struct sizing sizing;
    char *reason; /* why it ended as it did, where the exit code does not say */
    char *remedy; /* what to try, if the fence may be why it failed */
    int64_t mps;  /* an enum mps_use */
    int64_t has_exit_code, exit_code, signal;
    struct suspension suspension;
    int64_t ended_ms;
    int64_t state; /* a finished one, once the job has ended and all its processes are gone */
};

#define FENCE_NOT_NEEDED "none"

extern const struct field outcome_fields[];

/* How long it has run by `now_ms`, which is since 1970, leaving out suspensions. */
int64_t outcome_ran_ms(const struct outcome *outcome, int64_t now_ms);
void outcome_free(struct outcome *outcome);
