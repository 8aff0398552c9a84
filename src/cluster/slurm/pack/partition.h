/* The nodes on which a pack may run, as sinfo describes them. A "type" is the site's label for a
 * kind of GPU, as in --gres=gpu:TYPE:1. It need not occur in the card's name. */
#pragma once

#include "base/serialize.h"

/* Nodes with the same CPUs, memory, features and GRES. */
struct node_group {
    char *nodes; /* a host list */
    char *gres;
    struct strings gpu_types; /* empty if its GPUs have no type */
    int64_t cpus, mem_mib;
    int64_t most_cpus; /* that the partition may use on one node */
};

/* The groups that have GPUs or, if Slurm counts none, all of them. */
struct partition {
    LIST(struct node_group);
};

extern const struct field node_group_fields[];

/* Runs sinfo and fills a zeroed `partition`. `name` is NULL for the default one. */
bool partition_query(struct partition *partition, const char *name, struct error *err);
/* The same from sinfo's output. Lines that it does not understand are left out. */
void partition_parse(struct partition *partition, const char *sinfo_output, bool only_default);
void partition_free(struct partition *partition);

/* Adds each of the partition's types once. */
void partition_list_types(const struct partition *partition, struct strings *types);
/* The type that is `wanted`, ignoring case, or else the only one that contains it. NULL if there is
 * none, and for NULL and "any". */
const char *partition_find_type(const struct partition *partition, const char *wanted);

/* An amount of a node's CPUs or memory, and the number of GPUs that share it. */
struct gpu_share {
    int64_t amount, gpus;
};

/* The least that any GPU node has of each thing. */
struct node_size {
    int64_t gpus; /* 0 if no node has any */
    int64_t most_cpus;
    struct gpu_share cpus, mem_mib;
};

/* Considers only the GPUs of `type`, unless that is NULL. */
struct node_size partition_smallest_node(const struct partition *partition, const char *type);
/* How much of `share` goes with that many GPUs. */
int64_t share_for_gpus(struct gpu_share share, int64_t gpus);
