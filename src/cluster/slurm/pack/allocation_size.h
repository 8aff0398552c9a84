/* Chooses the allocations to ask Slurm for. The user's sbatch options are kept, and the rest
 * follows from the scripts and from the smallest GPU node of the partition. */
#pragma once

#include "cluster/slurm/pack/read_scripts.h"

/* The user's options for sbatch, and what they and the SBATCH_* variables ask for. */
struct allocation_options {
    struct strings options;
    struct job_spec asked;
    bool exclusive;
    int64_t least_seconds; /* --time-min */
    int64_t most_allocations;
};

/* Parses the options. Fails for one that would break the pack. */
bool allocation_options_read(struct allocation_options *user, const struct strings *options,
                             struct error *err);
void allocation_options_free(struct allocation_options *user);

struct node_size {
    int64_t gpus; /* 0 if no node has any */
    int64_t cpus_per_gpu, mem_mib_per_gpu;
};

/* The smallest GPU node in the output of `sinfo -o %P|%c|%m|%G`. */
struct node_size node_size_parse(const char *sinfo_output, bool only_default, const char *gpu_type);
/* Runs sinfo to find the smallest GPU node of the partition that the pack will use. */
bool node_size_query(const struct allocation_options *user, const struct script_needs *needs,
                     struct node_size *size, struct error *err);

struct allocation_size {
    struct strings options;
    int64_t allocations, chunk_size;
};

/* Chooses sbatch's options, the number of allocations and the chunk size for `tasks` tasks. Fails
 * if the user's options leave too little for some script. */
bool allocation_size_choose(struct allocation_size *shape, const struct allocation_options *user,
                            const struct script_needs *needs, int64_t tasks, struct node_size node,
                            struct error *err);
void allocation_size_free(struct allocation_size *shape);
