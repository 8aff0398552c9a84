/* The progress of each batch, in the table `tallies`. Triggers update a batch's row as its jobs
 * end, so a summary needs to read only the running jobs, and starting a job changes no count. */
#pragma once

#include "queue/store/store.h"

/* Starts the counts for the jobs from `first` to `last`, which one submit has just inserted. A
 * single job is counted with the previous ones instead if a shell loop seems to be submitting them.
 */
void batch_counts_add(struct store *store, int64_t first, int64_t last);

/* A label such as "clip-*" for a batch whose names sort from `low` to `high`. The caller frees it.
 */
char *batch_counts_name(const char *low, const char *high);
