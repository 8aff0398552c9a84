/* srun outside a batch script. Outside any job, it runs itself again under `gpulot run`. Inside a
 * job that is a plain command, it first sets the SLURM_* variables that a script would have. */
#pragma once

#include "compat/sbatch/settings.h"
#include "node/keeper/record.h"

/* Replaces the process with `gpulot run ... -- srun ARGV`. Returns only on failure, or true for
 * --test-only. */
bool allocate_and_rerun(const struct slurm_settings *settings, char **argv, const char *program,
                        struct error *err);
/* Adds to `env` the SLURM_* variables that the job would have if it were a batch script. */
void describe_plain_job(const struct record *record, struct strings *env);
