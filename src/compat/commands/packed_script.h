/* Slurm's commands inside a script that `slurm pack` runs. It has no queue of gpulot's, and Slurm
 * does not know its id. So gpulot answers what concerns the script itself, and the real Slurm gets
 * everything else. */
#pragma once

#include "queue/protocol/protocol.h"

/* Whether this process belongs to a packed script. */
bool is_in_packed_script(void);
/* Whether the command called `name`, with these arguments, is for the real Slurm. */
bool packed_script_means_slurm(const char *name, char *const *argv);
/* Runs Slurm's own command in the environment outside the script's lot. Returns only on failure. */
void packed_script_exec_slurm(const char *name, char *const *argv, struct error *err);

/* Adds the script to `found`, as the daemon would describe a job. */
bool packed_script_find(struct answer *found, struct error *err);
/* Does what `verb` asks to the script. Only cancelling is possible. */
bool packed_script_change(const struct job_view *script, enum verb verb, struct error *err);
