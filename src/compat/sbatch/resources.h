/* Computes tasks, GPUs, CPUs and memory from Slurm's options, which depend on one another. */
#pragma once

#include "compat/sbatch/settings.h"

/* Fills in spec->request, gpu_type and variables, and result->lines. Values already in
 * spec->request override #SBATCH lines, and input->request overrides everything. */
bool resources_resolve(const struct slurm_settings *settings, const struct sbatch_input *input,
                       struct job_spec *spec, struct sbatch_result *result, struct error *err);

/* Fails if --nodes is malformed, or if the job needs more than one node. */
bool resources_check_nodes(const struct slurm_settings *settings, struct error *err);
