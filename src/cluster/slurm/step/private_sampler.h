/* A sampler that is this process's own child and ends with it. The usual one lingers, and would
 * keep Slurm from removing the step's cgroup. */
#pragma once

#include "node/sampler/sampler.h"

/* Zeroed, it is closed. */
struct lookout {
    struct sampler sampler;
    struct sample sample;
    pid_t child;
};

/* Leaves nothing in `directory`. */
bool lookout_open(struct lookout *lookout, const char *directory, struct error *err);
/* As sampler_read(). */
bool lookout_read(struct lookout *lookout, int64_t since_us, int64_t patience_ms);
void lookout_free(struct lookout *lookout);
