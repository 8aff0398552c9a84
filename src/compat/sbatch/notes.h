/* Notes that are shown once for a whole submit, however many scripts cause them. */
#pragma once

#include "compat/sbatch/sbatch.h"

enum remark {
    REMARK_TINY_MEM_PER_GPU,
    REMARK_LATE_DIRECTIVE,
    REMARK_OTHER_SCHEDULER,
    REMARK_WAIT,
};

/* Adds `prefix` + `name` to the list of ignored options, unless it is already there. */
void note_ignored(struct sbatch_result *result, const char *prefix, const char *name);
/* Records a note, unless one of the same kind has been recorded. */
void note_remark(struct sbatch_result *result, enum remark kind, const char *pattern, ...)
    PRINTF(3, 4);
