/* Works out tasks, GPUs, CPUs and memory from options that define them through each other. */
#pragma once

#include "compat/sbatch/settings.h"

/* Fills in spec->request, gpu_type and variables, and result->lines. What spec->request already
 * holds stands against the script's #SBATCH lines; input->request stands against everything. */
bool resources_resolve(const struct slurm_settings *settings, const struct sbatch_input *input,
                       struct job_spec *spec, struct sbatch_result *result, struct error *err);

/* Refuses --nodes where one is not enough. */
bool resources_check_nodes(const struct slurm_settings *settings, struct error *err);
