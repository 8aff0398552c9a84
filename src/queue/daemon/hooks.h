/* A hook is one more job, queued in the commit that finishes the job or the batch. So it runs once,
 * as its user, and has a log. */
#pragma once

#include "queue/store/jobs.h"

/* Queues the hooks of the job, and of its batch if that is now finished. Call it after saving a job
 * that has finished. */
void hooks_fire(struct store *store, const struct job *job);
