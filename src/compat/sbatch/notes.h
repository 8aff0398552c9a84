/* What the user should hear once for a whole submit, however many scripts gave cause. */
#pragma once

#include "compat/sbatch/sbatch.h"

enum remark {
    REMARK_TINY_MEM_PER_GPU,
    REMARK_LATE_DIRECTIVE,
    REMARK_OTHER_SCHEDULER,
    REMARK_WAIT,
};

/* Lists `prefix` and `name`, joined, among the things that have no meaning here. */
void note_ignored(struct sbatch_result *result, const char *prefix, const char *name);
/* Keeps the first sentence of each kind. */
void note_remark(struct sbatch_result *result, enum remark kind, const char *pattern, ...)
    PRINTF(3, 4);
