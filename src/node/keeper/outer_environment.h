/* A job's environment carries a note of what gpulot changed in it, so that a gpulot command inside
 * the job can get back the environment outside: a successor must not inherit this job's GPUs, and
 * gpulot's own SLURM_JOB_ID is not an allocation. */
#pragma once

#include "base/env.h"

/* Notes in `env` how it differs from `before`. Earlier notes stand. */
void outer_env_note(const struct strings *before, struct strings *env);
/* Undoes all that was noted, and keeps what the job changed for its own reasons. */
void outer_env_restore(struct strings *env);
