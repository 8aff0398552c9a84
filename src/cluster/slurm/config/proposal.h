/* The configuration lines that declare a node's cards to Slurm, in NVML's order, and divide them
 * into shards. */
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "nvidia/gpu.h"

struct proposal {
    const char *node;
    const char *device_dir;
    const struct sample *cards;
    int64_t shard_mib;
    const char *plugin_path;
};

struct proposed_file {
    const char *name; /* NULL ends the table */
    void (*write)(const struct proposal *proposal, struct buffer *out);
};

extern const struct proposed_file proposed_files[];

/* Fails if the node's name is invalid, a card is lost, or no card can hold a shard. */
bool proposal_check(const struct proposal *proposal, struct error *err);
