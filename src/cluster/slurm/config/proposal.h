/* The configuration lines that declare a node's GPUs to Slurm, in NVML's order, and divide its
 * whole cards into shards. */
#pragma once

#include "cluster/slurm/config/findings.h"

struct proposal {
    const char *node;
    struct node_gpus gpus;
    const struct site *site; /* the files that the lines will go into; zeroed if there are none */
    int64_t shard_mib;
    const char *plugin_path;
};

struct proposed_file {
    const char *name; /* NULL ends the table */
    void (*write)(const struct proposal *proposal, struct buffer *out);
};

extern const struct proposed_file proposed_files[];

/* Fails if the node's name is invalid, an offered GPU is lost, or the node has neither room for a
 * shard nor a MIG instance. */
bool proposal_check(const struct proposal *proposal, struct error *err);
