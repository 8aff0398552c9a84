/* Gives sbatch one allocation of a round. */
#pragma once

#include "cluster/slurm/pack/round.h"

/* Writes the batch script that all the round's allocations run. */
bool submit_write_script(const struct round *round, struct error *err);
/* Returns the job's id, or NULL if sbatch refused. `arguments` are more words for the worker, which
 * search.h describes. */
char *submit_allocation(const struct round *round, const struct allocation_request *request,
                        const struct strings *arguments);
/* Asks Slurm whether it could ever start an allocation with these options. Returns its reason why
 * not, or NULL. */
char *submit_find_objection(const struct strings *options);

#define GPU_TYPE_ARGUMENT "type="
