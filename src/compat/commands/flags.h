/* Command lines as getopt_long reads them, which is how Slurm's own commands do. */
#pragma once

#include <getopt.h>

#include "base/text.h"
#include "compat/commands/programs.h"

/* The `val` of an option that has no letter. Two names with one letter are aliases. */
enum {
    FLAG_IGNORED = 256,
    FLAG_HELP,
    FLAG_OWN /* and up */
};

/* False after setting `err`. */
typedef bool flag_taker(int flag, const char *value, void *context, struct error *err);

/* Adds --help, --usage, --version and --verbose to `options`, and answers them. Returns true to go
 * on, and otherwise sets `*status`. */
bool flags_read(const struct slurm_command *command, char **argv, const struct option *options,
                flag_taker *take, void *context, struct strings *operands, int *status,
                struct error *err);
