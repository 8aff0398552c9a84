/* The progress of each batch, in the table `tallies`. Triggers update a batch's row as its jobs
 * end, so a summary needs to read only the running jobs, and starting a job changes no count. */
#pragma once

#include "queue/store/conditions.h"
#include "queue/store/store.h"

/* An SQL condition on a row of `tallies`. It passes over old batches without reading them. */
#define HAS_UNFINISHED_JOBS                                                                \
    "jobs > done + failed + cancelled AND first >= (SELECT max(first) FROM tallies"        \
    " WHERE first <= (SELECT id FROM jobs INDEXED BY jobs_unfinished WHERE " IS_UNFINISHED \
    " ORDER BY id LIMIT 1))"

/* Starts the counts for the jobs from `first` to `last`, which one submit has just inserted. A
 * single job is counted with the previous ones instead if a shell loop seems to be submitting them.
 */
void batch_counts_add(struct store *store, int64_t first, int64_t last);

/* A label such as "clip-*" for a batch whose names sort from `low` to `high`. The caller frees it.
 */
char *batch_counts_name(const char *low, const char *high);
