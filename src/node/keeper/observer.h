/* Callbacks by which a cluster's scheduler follows a job that a keeper runs for it. */
#pragma once

#include "core/job/outcome.h"

struct observer {
    /* Called before each try at starting the job, with the environment that it will have. */
    void (*starting)(void *context, const struct strings *env);
    /* Called whenever the job's peak, or the amount that it was refused, has changed. */
    void (*measured)(void *context, const struct outcome *outcome);
    void *context;
};
