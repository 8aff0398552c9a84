/* Jobs that wait for other jobs, or for a time.
 *
 * A blocked job watches just one job for each condition that is not met, and is looked at again
 * when that one starts or finishes. So a job that waits for 5,000 others costs one row. */
#pragma once

#include "queue/store/jobs.h"

/* Sets whether a waiting job is blocked, or cancels it if it can never run. It is not saved. */
void dependencies_decide(struct store *store, struct job *job,
                         const struct resolved_spec *resolved);
/* Does that for a job in the store, if it is blocked by others. Returns whether it is cancelled. */
bool dependencies_reconsider(struct store *store, int64_t id);
/* Updates the jobs that depend on this one. Call it after saving a job that has started or
 * finished. */
void dependencies_after_change(struct store *store, int64_t id);
/* Unblocks the jobs whose time has come. Returns the next such time since 1970, or 0. */
int64_t dependencies_release_due(struct store *store);

/* Returns what a blocked job waits for. The caller frees it. */
char *dependencies_reason(struct store *store, const struct job *job);
/* Adds to `unmet` those of `given`, the dependencies in its spec, that the job still waits for. */
void dependencies_list_unmet(struct store *store, const struct job *job,
                             const struct dependencies *given, struct dependencies *unmet);
