/* What one `gpulot spread` was asked to do. It is written once, and read on every host. */
#pragma once

#include "compat/sbatch/sbatch.h"

enum {
    MOST_SPREAD_JOBS = 100000,
    MOST_SPREAD_HOSTS = 64,
    NO_ARRAY_TASK = -1
};

/* A script, or a line of --from. Each host reads it for itself, since --exclusive, --mem=0 and
 * shards mean different amounts on different hosts. */
struct spread_source {
    char *path; /* NULL for a command */
    struct buffer text;
    int64_t key;
};

/* Jobs of one kind ask for the same, so a host has the same number of slots for each of them. */
struct spread_kind {
    int64_t offset; /* in `sources`, of one such job */
};

struct spread_plan {
    char *run;                    /* the run's own directory; not stored */
    struct strings hosts;         /* those that are given jobs */
    struct strings earlier_hosts; /* others, which still have a job from an earlier run */
    char *directory;              /* in which the jobs run */
    struct strings env;
    int64_t umask;
    struct strings options; /* NAME=VALUE, for job_option_apply() */
    int64_t ignores_scheduler;
    struct {
        LIST(struct spread_kind);
    } kinds;
    int64_t digest; /* the same for the same jobs, hosts and options */
};

struct spread_job {
    int64_t key;    /* see core/script/identity.h */
    int64_t offset; /* in `sources` */
    int64_t index;  /* in its array, or NO_ARRAY_TASK */
    int64_t kind;
    int64_t earlier_attempts; /* those that had ended before this run */
    char *title;
};

struct spread_jobs {
    LIST(struct spread_job);
};

extern const struct field spread_source_fields[], spread_plan_fields[], spread_jobs_fields[];

bool spread_plan_read(struct spread_plan *plan, const char *run, struct error *err);
bool spread_plan_write(const struct spread_plan *plan, struct error *err);
void spread_plan_free(struct spread_plan *plan);

bool spread_jobs_read(struct spread_jobs *jobs, const char *run, struct error *err);
bool spread_jobs_write(const struct spread_jobs *jobs, const char *run, struct error *err);
void spread_jobs_free(struct spread_jobs *jobs);

bool spread_source_read(struct spread_source *source, const char *run, int64_t offset,
                        struct error *err);
/* Fills a zeroed `spec` as `gpulot submit` would on that machine, with the plan's options. */
bool spread_source_parse(const struct spread_source *source, const struct spread_plan *plan,
                         struct sbatch_machine machine, struct job_spec *spec,
                         struct sbatch_result *result, struct error *err);
void spread_source_free(struct spread_source *source);
