/* A hook is one more job, queued in the commit that finishes the job or the batch. So it runs once,
 * as its user, and has a log. */
#pragma once

#include "queue/store/jobs.h"

/* Call it after saving a job that has finished. */
void hooks_fire(struct store *store, const struct job *job);
