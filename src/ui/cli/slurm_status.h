/* What `slurm pack` and `slurm status` share. */
#pragma once

#include "cluster/slurm/pack/progress.h"
#include "ui/cli/command.h"

extern const struct command slurm_pack_command, slurm_work_command, slurm_status_command;
extern const struct flag pack_flags[];

/* The value of --dir, or its default. */
const char *pack_directory(const struct arguments *arguments);
/* Prints the pack's progress, first waiting for it to end if --wait was given. Returns the exit
 * status. */
int show_pack(const struct arguments *arguments, bool as_json, struct error *err);

/* For a plan's `objection`. */
#define OBJECTION_FORMAT "Slurm does not expect to start such an allocation (%s)"
