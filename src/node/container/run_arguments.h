/* Rewrites the arguments of `run` and `create`. */
#pragma once

#include "node/container/grant.h"

/* Adds to `out` what is to follow the command's name in place of `words`. Returns a note for the
 * job's log, or NULL. */
char *run_arguments_rewrite(const struct container_job *job, bool is_podman, char *const *words,
                            struct strings *out);
