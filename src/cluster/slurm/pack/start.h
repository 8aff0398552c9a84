/* Submits a round's allocations, and then publishes it. In that order, a published round whose
 * allocations Slurm does not list is over, and two packs at once cannot both go ahead. */
#pragma once

#include "cluster/slurm/pack/allocation_size.h"

/* Adds the id of each allocation to `jobs`. If Slurm takes only some, they do all the work. */
bool round_start(struct round *round, const struct shape *shape, struct strings *jobs,
                 struct error *err);
