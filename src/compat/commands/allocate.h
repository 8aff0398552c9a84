/* salloc, and srun outside a batch script. Outside any job, it runs itself again under `gpulot
 * run`. Inside a job that is a plain command, it first sets the SLURM_* variables that a script
 * would have. */
#pragma once

#include "compat/sbatch/settings.h"
#include "node/keeper/record.h"

enum rerun {
    RERUN_SRUN,
    RERUN_SALLOC, /* the job gets the time limit */
};

/* salloc's second run has this argument first, then its options' variables as SLURM_NAME=VALUE,
 * and then the user's arguments. */
#define ALLOCATION_GRANTED "--allocation-is-granted"

/* Replaces the process with `gpulot run ... -- srun ARGV`, or salloc. Returns only on failure, or
 * true for --test-only. */
bool allocate_and_rerun(const struct slurm_settings *settings, enum rerun command, char **argv,
                        const char *program, struct error *err);
/* Adds to `env` the SLURM_* variables that the job would have if it were a batch script,
 * unless it has them. */
void describe_plain_job(const struct record *record, struct strings *env);
