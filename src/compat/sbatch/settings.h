/* The last value given for each setting, and where it came from. Values are borrowed. */
#pragma once

#include "compat/sbatch/options.h"
#include "compat/sbatch/sbatch.h"

/* In rising precedence. */
enum source {
    FROM_SCRIPT,
    FROM_ENVIRONMENT,
    FROM_COMMAND_LINE,
};

struct given {
    const struct slurm_option *option; /* NULL if the option was not given */
    const char *value;
    int64_t number; /* a count, MiB or seconds, by the kind of value */
    enum source source;
    const char *path; /* with `line`, for FROM_SCRIPT */
    int64_t line;
};

struct slurm_settings {
    struct given of[SETTING_COUNT];
    bool forbids_requeue; /* --no-requeue was given, and no --requeue after it */
};

/* Look up a setting. If it was not given, they return NULL, NULL and `otherwise`. */
const struct given *setting(const struct slurm_settings *settings, enum setting which);
const char *setting_text(const struct slurm_settings *settings, enum setting which);
int64_t setting_number(const struct slurm_settings *settings, enum setting which,
                       int64_t otherwise);

/* Validates and records one option, replacing any earlier value. An ignored option is noted in
 * `result`, and a refused one is an error. */
bool settings_record(struct slurm_settings *settings, struct given given,
                     struct sbatch_result *result, struct error *err);
/* Records the options that `reader` finds, and leaves it at the first word that is not one. */
bool settings_read_command_line(struct slurm_settings *settings, struct option_reader *reader,
                                struct sbatch_result *result, struct error *err);
/* Records the options that SBATCH_* variables set. */
bool settings_read_environment(struct slurm_settings *settings, const struct strings *env,
                               struct sbatch_result *result, struct error *err);

/* given_error() sets an error; given_context() keeps the existing one. Both prefix it with where
 * the option came from, such as "job.sh:4: --time: ", and return false. */
bool given_error(const struct given *given, struct error *err, const char *pattern, ...)
    PRINTF(3, 4);
bool given_context(const struct given *given, struct error *err);

/* If `text` has a typographic dash, quote or space, replaces the error with one that says so. */
void explain_typography(const char *text, struct error *err);
