/* The queue by batch. The cost grows with the batches and the running jobs, but not with the jobs
 * that wait. */
#pragma once

#include "queue/daemon/queue.h"

/* Answers ASK_SUMMARY with the batches' counts, their total, and the ids of the running jobs. */
void answer_summary(struct queue *queue, const struct question *question, struct answer *answer);
