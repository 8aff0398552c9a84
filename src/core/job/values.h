/* A job's parameters, and what tells it from the other jobs of its submit. Only the job's owner and
 * root may see these. */
#pragma once

#include "base/serialize.h"

enum {
    MOST_PARAMS = 200,
    LARGEST_PARAMS_BYTES = 64 << 10, /* all the names and values of one job */
    MOST_DIFFERENCES = 64,
    LONGEST_DIFFERENCE_BYTES = 200,
};

/* Stands for the middle of a difference that was too long. */
#define DIFFERENCE_GAP "[...]"

#define PARAM_VARIABLE_PREFIX "GPULOT_PARAM_"

struct job_values {
    struct strings params; /* NAME=VALUE, in the order in which they were given */
    /* For people: "lr=1e-3" for each parameter that varies, or "--lr 1e-3" for a part of a line of
     * `submit --from`. */
    struct strings differences;
};

extern const struct field job_values_fields[];

void job_values_free(struct job_values *values);
/* Fails if the values are malformed or beyond the limits above. */
bool job_values_check(const struct job_values *values, struct error *err);
/* Adds a difference, shortened if need be. Does nothing if the job has as many as it may. */
void job_values_add_difference(struct job_values *values, const char *text);
/* The differences as one line for the caller to free, or NULL if there are none. A long line ends
 * in "..." in place of the later ones. */
char *job_values_label(const struct job_values *values);
/* Sets each parameter's variable in `env`, both as the name is spelled and in capitals. */
void job_values_export(const struct job_values *values, struct strings *env);

/* The NAME of NAME=VALUE, for the caller to free. */
char *param_name(const char *param);
/* The VALUE of NAME=VALUE, or "" if there is no '='. */
const char *param_value(const char *param);
/* "GPULOT_PARAM_batch_size" for "batch-size", for the caller to free. */
char *param_variable(const char *name, bool in_capitals);
