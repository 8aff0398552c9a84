/* Reads the command lines of squeue, sacct, scancel, scontrol and sinfo. */
#pragma once

#include "base/text.h"
#include "compat/commands/programs.h"
#include "compat/sbatch/option_table.h"

struct query_option {
    const char *name; /* NULL ends a table */
    enum option_value value;
    int flag; /* its letter, or one of the numbers below; two names with one flag are aliases */
};

enum {
    FLAG_IGNORED = 256,
    FLAG_HELP,
    FLAG_OWN /* and up */
};

/* Handles one option. Returns false, with `err` set, to reject it. */
typedef bool flag_taker(int flag, const char *value, void *context, struct error *err);

/* Calls `take` for each option and collects the operands. --help, --usage, --version and --verbose
 * are built in. Returns false if the command should exit now, with `*status`. */
bool flags_read(const struct slurm_command *command, char **argv,
                const struct query_option *options, flag_taker *take, void *context,
                struct strings *operands, int *status, struct error *err);
