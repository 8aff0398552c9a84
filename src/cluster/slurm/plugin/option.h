/* --gpu-mem, for sbatch, salloc and srun. A SPANK plugin can add an option but cannot change what
 * a job asks for, and a cli_filter can do only the second. So this reads the size, and leaves the
 * number of shards in a variable for cli_filter.lua. */
#pragma once

#include <slurm/spank.h>

#pragma GCC visibility push(hidden)

/* Registers the option with Slurm. `words` are the plugin's options from plugstack.conf. */
void gpu_mem_register(spank_t spank, int count, char **words);
/* Call it once the options are parsed. Otherwise Slurm would apply the option to every later
 * component of a heterogeneous job too. */
void gpu_mem_end_component(void);
/* In slurmstepd: the value that was given, or NULL. */
const char *gpu_mem_given(void);

#pragma GCC visibility pop
