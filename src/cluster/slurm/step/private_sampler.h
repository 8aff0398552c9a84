/* A sampler that is this process's own child and ends with it. The usual one lingers, and would
 * keep Slurm from removing the step's cgroup. */
#pragma once

#include "node/sampler/sampler.h"

/* Zeroed, it is closed. */
struct private_sampler {
    struct sampler sampler;
    struct sample sample;
    pid_t child;
};

/* Creates the shared page in `directory` and unlinks it at once. Starts no process yet. */
bool private_sampler_open(struct private_sampler *sampler, const char *directory,
                          struct error *err);
/* Starts the child unless it is running. Call it before each sampler_read(). */
void private_sampler_start(struct private_sampler *sampler);
void private_sampler_free(struct private_sampler *sampler);
