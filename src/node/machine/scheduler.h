/* Slurm and HTCondor on this machine: what they granted us, and whether its GPUs are theirs. */
#pragma once

#include "base/error.h"
#include "base/process.h"
#include "base/text.h"

struct allocation {
    char *name;      /* "slurm-123"; NULL outside an allocation */
    int64_t cpus;    /* 0 if it does not say, */
    int64_t mem_mib; /* and likewise */
    /* Only from Slurm: */
    struct strings gpus; /* the node's own numbers for those that were granted */
    int64_t step;        /* counted from 1; 0 for the batch script */
    int64_t shards;      /* 0 for whole GPUs */
    int64_t card_shards; /* how many make a card; 0 until allocation_size_shards() knows */
};

void allocation_read(struct allocation *allocation, const struct strings *env);
void allocation_free(struct allocation *allocation);
/* Asks Slurm, once, how the node's cards are divided, and keeps the answer in the file `memo`. */
void allocation_size_shards(struct allocation *allocation, const struct strings *env,
                            const char *cache_path);
/* Finds the batch script or the step's task that `env` comes from, if it is to be seen. */
bool allocation_find_task(const struct strings *env, struct process *task);

/* How many of a resource there are in a list such as "gpu:a100:4(S:0-1),shard:32". */
int64_t gres_count(const char *list, const char *name);

enum gpu_counting {
    COUNTING_UNKNOWN,
    COUNTS_GPUS,
    COUNTS_NO_GPUS, /* it grants none, and leaves them to whoever is on the node */
};

/* What the Slurm that started this job does. */
enum gpu_counting slurm_gpu_counting(const struct strings *env);

enum scheduler {
    NO_SCHEDULER,
    SCHEDULER_SLURM,
    SCHEDULER_CONDOR,
    SCHEDULER_UNKNOWN /* the processes could not be listed, so no GPU may be taken */
};
#define SCHEDULER_UNKNOWN_TEXT \
    "cannot tell whether Slurm or HTCondor manages these GPUs: out of file descriptors or memory"

/* Looks for a running slurmd or condor_startd that hands out GPUs. Since that takes milliseconds,
 * finding none is remembered for a moment, as the age of the file at `memo`. */
enum scheduler scheduler_find(const struct strings *env, const char *cache_path);
