/* A pack lives in a directory that all nodes share. Each `gpulot slurm pack` adds a round to it:
 *
 *     round-N                  a copy of TOKEN/plan, put there by link(), which makes it the Nth
 *     TOKEN/plan               struct plan
 *           scripts            packed specs, end to end
 *           tasks              a struct task for each script, or index of an array, that is to run
 *           batch-script       what each allocation runs
 *           chunks/            who has which tasks; see chunks.h
 *           results/OWNER      see results.h
 *           slurm/JOB.out      what each allocation printed
 *
 * Only what NFS guarantees is relied on. A file has one writer, which closes or syncs it before
 * others need it, and every race is settled by link(). There are no locks. */
#pragma once

#include <stdio.h>

#include "cluster/slurm/pack/partition.h"
#include "core/job/spec.h"

enum {
    MOST_TASKS = 10000000,
    MOST_ALLOCATIONS = 5000
};

/* How to ask Slurm for an allocation with one type of GPU. */
struct allocation_request {
    char *gpu_type; /* NULL for any */
    struct strings options;
    int64_t count; /* how many the round starts with */
};

extern const struct field allocation_request_fields[];

void allocation_request_free(struct allocation_request *request);

struct plan {
    int64_t version;
    int64_t number; /* N */
    int64_t tasks, chunk_size;
    int64_t done_before; /* tasks that succeeded in earlier rounds */
    int64_t first_id;    /* task T is the job first_id + T */
    int64_t allocations;
    int64_t uses_gpus;
    char *token;
    char *directory; /* in which it was submitted */
    struct partition partition;
    struct {
        LIST(struct allocation_request);
    } requests;
    char *excluded_nodes; /* the user's --exclude, or NULL */
    char *objection;      /* why Slurm expects not to start an allocation, or NULL */
};

/* The same script, or index of an array, has the same key in every round. */
struct task {
    uint64_t key;
    int64_t offset, size; /* of its spec in `scripts` */
    int64_t array_start;  /* the first task of its array, or -1 */
    int64_t array_index;
    int64_t array_count, array_min, array_max, array_step;
};

struct round {
    char *pack; /* the shared directory */
    char *path; /* TOKEN in it */
    struct plan plan;
};

/* Reads the round that was published last. If there is none, plan.number stays 0. */
bool round_open_latest(struct round *round, const char *pack, struct error *err);
bool round_open(struct round *round, const char *pack, const char *token, struct error *err);
/* Creates the directories of a new round, numbered after `latest`. */
bool round_create(struct round *round, const struct round *latest, struct error *err);
bool round_write_plan(const struct round *round, struct error *err);
/* Makes it the pack's current round. Fails if another round has taken its number. */
bool round_publish(const struct round *round, struct error *err);
/* The token of the round that was published with this one's number, or NULL if there is none
 * yet. */
char *round_published_token(const struct round *round);
/* Removes the files of a round that was not published. */
void round_discard(const struct round *round);
void round_free(struct round *round);

char *round_path(const struct round *round, const char *name);
/* The name of its allocations in Slurm. */
char *round_job_name(const struct round *round);
int64_t round_chunks(const struct round *round);

/* Reads a task, and its spec into a zeroed `spec`. */
bool round_read_task(const struct round *round, int64_t number, struct task *task,
                     struct job_spec *spec, struct error *err);

/* Reads many tasks of one round, without opening its files for each. */
struct task_reader {
    const char *round_path;
    FILE *tasks, *scripts;
    struct task task; /* the one that was read last */
    struct job_spec spec;
};

/* Free the zeroed `reader` even after a failure, and read no more from it then. */
bool task_reader_open(struct task_reader *reader, const char *round_path, struct error *err);
bool task_reader_read(struct task_reader *reader, int64_t number, struct error *err);
void task_reader_free(struct task_reader *reader);
