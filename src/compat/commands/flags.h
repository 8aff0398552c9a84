/* Parses command lines with getopt_long, as Slurm's own commands do. */
#pragma once

#include <getopt.h>

#include "base/text.h"
#include "compat/commands/programs.h"

/* Values of `val` for options that have no letter. Two names with the same `val` are aliases. */
enum {
    FLAG_IGNORED = 256,
    FLAG_HELP,
    FLAG_OWN /* and up */
};

/* Handles one option. Returns false, with `err` set, to reject it. */
typedef bool flag_taker(int flag, const char *value, void *context, struct error *err);

/* Calls `take` for each option and collects the operands. --help, --usage, --version and --verbose
 * are built in. Returns false if the command should exit now, with `*status`. */
bool flags_read(const struct slurm_command *command, char **argv, const struct option *options,
                flag_taker *take, void *context, struct strings *operands, int *status,
                struct error *err);
