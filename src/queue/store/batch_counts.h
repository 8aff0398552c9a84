/* How far each batch has come. Triggers keep its counts in one row as its jobs end, so a summary
 * reads no job but those that run, and a job's start writes nothing. */
#pragma once

#include "queue/store/store.h"

/* Counts the jobs that have just been inserted as one batch. A job that is submitted by itself
 * joins the ones just before it if it looks like the next turn of a loop. */
void batch_counts_add(struct store *store, int64_t first, int64_t last);

/* One name for all those from `low` to `high` in the order of strcmp(): "clip-*". */
char *batch_counts_name(const char *low, const char *high);
