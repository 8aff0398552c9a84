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

/* Never 0. `directory` is that of the submit; its digits do not count either. */
int64_t kind_of(const struct job_spec *spec, const char *directory, int64_t owner);
/* The kinds that one batch has had so far. Zeroed, it has had none. */
struct kinds {
    int64_t items[MOST_KINDS_A_BATCH];
    size_t count;
};

/* `kind`, unless the batch has had too many others. The programs' names are then taken to be
 * generated too, and all such jobs from the directory are one kind. */
int64_t kind_in_batch(struct kinds *kinds, int64_t kind, const char *directory, int64_t owner);
/* The same for two jobs only if they are of one kind, and the same word for word. */
int64_t fingerprint_of(const struct job_spec *spec, int64_t kind, int64_t array_index);
