/* What a site's Slurm files say about one node. */
#pragma once

#include "cluster/slurm/config/conf.h"

/* One item of the node's Gres= in slurm.conf. */
struct declared {
    char *type; /* NULL for any */
    int64_t count;
};

/* One device of gres.conf, or one line of shards that names none. */
struct listed {
    const char *place;
    const char *type;
    char *file; /* NULL if the line names none */
    int64_t count;
    const char *parts; /* MultipleFiles=, for a MIG instance of the card that `file` is; or NULL */
};

struct resource {
    struct {
        LIST(struct declared);
    } declared;
    struct {
        LIST(struct listed);
    } listed;
};

struct site {
    char *node;
    char *slurm_path, *gres_path, *cgroup_path;
    struct conf slurm, gres, cgroup;
    const char *node_place; /* NULL if slurm.conf does not name the node */
    bool detects;           /* AutoDetect is on */
    bool detects_by_nvml;
    struct resource gpu, shard;
};

/* Reads slurm.conf, and gres.conf and cgroup.conf if they exist, for the node with this NodeName or
 * NodeHostname. */
bool site_read(struct site *site, const char *slurm_path, const char *name, struct error *err);
void site_free(struct site *site);

/* The path of a file in the directory of slurm.conf. */
char *site_path(const struct site *site, const char *name);
/* How many of the resource the node's Gres= declares. */
int64_t resource_declared_count(const struct resource *resource);
/* Whether Slurm's cgroups hide the GPUs in gres.conf from jobs that were not granted them. */
bool site_constrains_devices(const struct site *site);
