/* Reads the options of Slurm's commands by the rules of getopt_long, which Slurm uses. */
#pragma once

#include "base/error.h"
#include "compat/sbatch/option_table.h"

struct option_reader {
    enum slurm_program program;
    char *const *words;               /* NULL-terminated; may itself be NULL */
    const struct slurm_option *table; /* for FOR_OTHER */
    size_t next;                      /* at the end, the first word that is not an option */
    const char *letters;              /* the rest of a group such as -HQ */
    /* The option just read, or the one that failed: */
    size_t word;
    const struct slurm_option *option; /* NULL at the end */
    const char *value;
};

/* Reads the next option into `reader`. After the last one it returns true with `reader->option`
 * NULL. Fails on an unknown or ambiguous option, or a missing or unexpected value. */
bool option_next(struct option_reader *reader, struct error *err);
