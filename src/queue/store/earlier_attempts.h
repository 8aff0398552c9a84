/* A job's latest attempt is in the job's own row. When the job is queued again, that attempt moves
 * to a table of earlier attempts, so a job that runs once costs nothing there. */
#pragma once

#include "queue/store/jobs.h"

/* Keeps the job's latest attempt, which ended with `outcome`, with the request that the job's row
 * still has. Call it before the job is queued again and saved. It does nothing if the job has not
 * started since it was last queued. */
void earlier_attempt_save(struct store *store, const struct job *job,
                          const struct outcome *outcome);

/* Turns a loaded `job` into what it was at the end of its first earlier attempt with a number above
 * `after`. Returns false, with `job` unchanged, if there is none. */
bool earlier_attempt_load(struct store *store, int64_t after, struct job *job);
