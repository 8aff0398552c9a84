/* Which jobs are expected to need about as much GPU memory as each other.
 *
 * A job's kind is the programs that it runs: the first word of each command, and the first word
 * after it that names a script or a Python module, without their directories and digits. Arguments,
 * variables, comments and #SBATCH lines do not count, so the scripts of a sweep are one kind. */
#pragma once

#include "core/job/spec.h"

enum {
    MOST_KINDS_A_BATCH = 16
};

/* Returns a hash that identifies the job's kind, and is never 0. `directory` is where it was
 * submitted; digits in that are ignored too. */
int64_t kind_of(const struct job_spec *spec, const char *directory, int64_t owner);
/* The kinds that one batch has had so far. Zeroed, it has had none. */
struct kinds {
    int64_t items[MOST_KINDS_A_BATCH];
    size_t count;
};

/* Returns `kind` and adds it to `kinds`. Once a batch has MOST_KINDS_A_BATCH kinds, its programs'
 * names are assumed to be generated, and all further ones get a single kind for the directory. */
int64_t kind_in_batch(struct kinds *kinds, int64_t kind, const char *directory, int64_t owner);
/* A hash that is equal for two jobs only if they have the same kind and are identical word for
 * word. */
int64_t fingerprint_of(const struct job_spec *spec, int64_t kind, int64_t array_index);
