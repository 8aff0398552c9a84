/* Stores a job as finished, or as waiting again. core/job/attempt.h decides which. */
#pragma once

#include "queue/daemon/queue.h"

/* Saves the job as finished with `outcome`, which it takes over and zeroes. Queues the job's hooks,
 * and releases or cancels the jobs that depend on it. */
void job_conclude(struct queue *queue, struct job *job, struct outcome *outcome);
/* Saves the job as waiting again. If it had finished, its dependencies are checked afresh. */
void job_requeue(struct queue *queue, struct job *job);
