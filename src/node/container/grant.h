/* What a job's container gets in place of what it asked for: GPUs, variables and mounts. This is
 * the same for a command line and for a Compose file. Nothing here makes a system call. */
#pragma once

#include "node/container/job.h"

struct container_request {
    struct strings names;         /* indexes, UUIDs, "all" and "none" */
    int64_t count;                /* or so many GPUs, of any name */
    struct strings toolkit_names; /* in its NVIDIA_VISIBLE_DEVICES, which those two override */
    bool by_cdi, by_node;
    bool sees_all_nodes;  /* it is privileged, or has the host's /dev */
    bool has_own_preload; /* it mounts /etc/ld.so.preload */
    char *visible;        /* its own CUDA_VISIBLE_DEVICES, or NULL */
};

void container_request_free(struct container_request *request);

/* Each returns true if what it is given asks for GPUs or is gpulot's to set. The caller then leaves
 * that out. A device is a CDI name or HOST[:CONTAINER[:PERMISSIONS]]. `value` may be NULL. */
bool container_request_device(struct container_request *request, const struct container_job *job,
                              const char *device);
bool container_request_variable(struct container_request *request, const char *name,
                                const char *value);
/* Notes a mount of the user's own, which stays. */
void container_request_mount(struct container_request *request, const struct container_job *job,
                             const char *source, const char *target);

struct container_mount {
    char *source, *target;
    bool is_writable;
};

struct container_grant {
    struct strings uuids;
    struct strings devices;   /* CDI names and nodes, if it asked in those ways */
    struct strings variables; /* NAME=VALUE */
    struct {
        LIST(struct container_mount);
    } mounts;
    char *note; /* for the job's log, or NULL */
};

/* Grants the GPUs that were named if they are all the job's, and otherwise all that the job has. */
struct container_grant container_grant_for(const struct container_job *job,
                                           const struct container_request *request);
void container_grant_free(struct container_grant *grant);
