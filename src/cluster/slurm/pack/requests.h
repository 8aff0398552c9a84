/* Plans what a round asks of Slurm: one request for each type of GPU that it may need. */
#pragma once

#include "cluster/slurm/pack/allocation_size.h"

/* Fills in the plan's partition, requests, number of allocations and chunk size. Runs sinfo, and
 * sbatch --test-only. */
bool requests_plan(struct plan *plan, const struct allocation_options *user,
                   const struct script_needs *needs, struct error *err);
