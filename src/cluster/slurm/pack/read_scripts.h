/* Reads scripts into a new round, leaving out those that an earlier round ran with success. */
#pragma once

#include <stdio.h>

#include "cluster/slurm/pack/done_tasks.h"
#include "compat/sbatch/sbatch.h"

/* What the scripts that name one type of GPU ask for. */
struct type_needs {
    char *gpu_type;         /* as they wrote it, or NULL */
    struct request most;    /* the most GPUs, CPUs and host memory of any one script */
    int64_t cpus, card_mib; /* totals; a whole GPU counts as ASSUMED_CARD_MIB */
};

void type_needs_add(struct type_needs *sum, const struct type_needs *more);

/* What the scripts to be run ask for, which decides the size of the allocations. */
struct script_needs {
    struct {
        LIST(struct type_needs);
    } by_type;
    char *longest; /* the script with the longest time limit */
    int64_t longest_seconds;
    int64_t without_limit; /* how many tasks have no time limit */
    /* The partition, account and QOS that scripts name, each value once. */
    struct strings partitions, accounts, qos_names;
};

enum {
    ASSUMED_CARD_MIB = 8192 /* a login node cannot see the cards */
};

struct script_reader {
    struct round *round;
    const struct job_spec *overrides;
    int64_t default_gpu_mem_mib;
    bool ignores_gpu_types; /* the user has named the allocations' type */
    struct done_tasks done;
    void *seen; /* a tsearch() tree of paths */
    FILE *scripts, *tasks;
    int64_t scripts_size;
    struct script_needs needs;
    struct sbatch_result result;
};

/* Reads earlier rounds' results and creates the round's files. Set the first four members before
 * calling it, and free `reader` even after a failure. */
bool script_reader_begin(struct script_reader *reader, struct error *err);
/* Parses a script and adds its tasks. A script that is named twice is added once. */
bool script_reader_add(struct script_reader *reader, const char *path, struct error *err);
/* Flushes the round's files to disk. */
bool script_reader_end(struct script_reader *reader, struct error *err);
void script_reader_free(struct script_reader *reader);
