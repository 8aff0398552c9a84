/* Submits a round's allocations, and only then publishes the round. So a published round is over
 * once Slurm lists none of its allocations, and of two packs started together only one proceeds. */
#pragma once

#include "cluster/slurm/pack/allocation_size.h"

/* Adds the id of each allocation to `jobs`. If Slurm accepts only some, those do all the work. */
bool round_start(struct round *round, const struct allocation_size *shape, struct strings *jobs,
                 struct error *err);
