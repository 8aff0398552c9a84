/* Submits a round's first allocations, and only then publishes the round. Any later one is
 * submitted by another that is still running. So a published round is over once Slurm lists none of
 * its allocations, and of two packs started together only one proceeds. */
#pragma once

#include "cluster/slurm/pack/round.h"

/* Adds the id of each allocation to `jobs`, and leaves in each request's `count` how many Slurm
 * accepted. If it accepts only some, those do all the work. */
bool round_start(struct round *round, struct strings *jobs, struct error *err);
