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

/* Leaves nothing in `directory`. */
bool private_sampler_open(struct private_sampler *sampler, const char *directory,
                          struct error *err);
/* As sampler_read(). */
bool private_sampler_read(struct private_sampler *sampler, int64_t since_us, int64_t patience_ms);
void private_sampler_free(struct private_sampler *sampler);
