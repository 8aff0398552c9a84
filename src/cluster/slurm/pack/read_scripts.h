/* Reads scripts into a new round, leaving out those that an earlier round ran with success. */
#pragma once

#include <stdio.h>

#include "cluster/slurm/pack/round.h"
#include "compat/sbatch/sbatch.h"

/* What the scripts that are to run ask for, which decides the shape of the allocations. */
struct needs {
    struct request most;    /* that any one script asks for */
    char *longest;          /* the script with the longest time limit */
    int64_t without_limit;  /* how many have none */
    int64_t cpus, card_mib; /* of all together; a whole GPU counts as ASSUMED_CARD_MIB */
    /* The partition, account and QOS that scripts name, each value once. */
    struct strings partitions, accounts, qualities;
};

enum {
    ASSUMED_CARD_MIB = 8192 /* a login node cannot see the cards */
};

struct keys {
    LIST(uint64_t);
};

struct script_reader {
    struct round *round;
    const struct job_spec *overrides;
    int64_t default_gpu_mem_mib;
    struct keys done; /* sorted */
    void *seen;       /* a tsearch() tree of paths */
    FILE *scripts, *tasks;
    int64_t scripts_size;
    struct needs needs;
    struct sbatch_result result;
};

/* Set the first three members before. Whatever the result, `intake` must be freed. */
bool script_reader_begin(struct script_reader *reader, struct error *err);
bool script_reader_add(struct script_reader *reader, const char *path, struct error *err);
bool script_reader_end(struct script_reader *reader, struct error *err);
void script_reader_free(struct script_reader *reader);

/* A script is the same while its path and its lines are, apart from #SBATCH and #GPULOT lines:
 * raising the time limit in all of them must not run the finished ones again. */
uint64_t script_key(const char *real_path, const char *text);
