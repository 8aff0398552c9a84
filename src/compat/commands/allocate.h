/* srun where no script is running. Outside any job it becomes `gpulot run` around itself; in a job
 * that is a plain command, it first makes up the variables that a script would have had. */
#pragma once

#include "compat/sbatch/settings.h"
#include "node/keeper/record.h"

/* `argv` is all that followed `srun`. Returns only if it fails, or for --test-only. */
bool allocate_and_rerun(const struct slurm_settings *settings, char **argv, const char *program,
                        struct error *err);
void describe_plain_job(const struct record *record, struct strings *env);
