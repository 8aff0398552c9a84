/* Slurm's commands. The gpulot program becomes one when it is started under that name. */
#pragma once

#include "compat/commands/programs.h"

/* NULL if `name` is not one of them. */
const struct slurm_command *slurm_command_find(const char *name);
/* Runs it and prints its error as Slurm would: "NAME: error: ...". */
int slurm_command_run(const struct slurm_command *command, char **argv);
