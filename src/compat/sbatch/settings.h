/* The last value given for each setting, and where it came from. Values are borrowed. */
#pragma once

#include "compat/sbatch/options.h"
#include "compat/sbatch/sbatch.h"

/* From weakest to strongest. */
enum source {
    FROM_SCRIPT,
    FROM_ENVIRONMENT,
    FROM_COMMAND_LINE,
};

struct given {
    const struct slurm_option *option; /* NULL if nobody gave it */
    const char *value;
    int64_t number; /* a count, MiB or seconds, by the kind of value */
    enum source source;
    const char *path; /* with `line`, for FROM_SCRIPT */
    int64_t line;
};

struct slurm_settings {
    struct given of[SETTING_COUNT];
    bool forbids_requeue; /* --no-requeue came last of the two */
};

/* NULL if nobody gave it. */
const struct given *setting(const struct slurm_settings *settings, enum setting which);
const char *setting_text(const struct slurm_settings *settings, enum setting which);
int64_t setting_number(const struct slurm_settings *settings, enum setting which,
                       int64_t otherwise);

/* Checks the value and records it. Options that are ignored go into `result`. */
bool settings_give(struct slurm_settings *settings, struct given given,
                   struct sbatch_result *result, struct error *err);
/* Gives the options that `reader` finds, and leaves it at the first word that is not one. */
bool settings_read_command_line(struct slurm_settings *settings, struct option_reader *reader,
                                struct sbatch_result *result, struct error *err);
/* Gives the SBATCH_* variables. */
bool settings_read_environment(struct slurm_settings *settings, const struct strings *env,
                               struct sbatch_result *result, struct error *err);

/* Both return false, with "job.sh:4: --time: " or the like before the message. */
bool given_error(const struct given *given, struct error *err, const char *pattern, ...)
    PRINTF(3, 4);
bool given_context(const struct given *given, struct error *err);

/* If `text` has a dash, quote or space from a word processor, adds that as the cause. */
void blame_typography(const char *text, struct error *err);
