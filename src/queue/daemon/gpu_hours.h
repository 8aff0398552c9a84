/* The system daemon's account of who held GPUs when. It is kept for good, unlike the jobs. */
#pragma once

#include "node/keeper/record.h"
#include "queue/daemon/queue.h"

/* Stores a span. One that begins and ends in the same minutes as another of its user is merged with
 * that, so a million short jobs take few rows. */
void gpu_hours_add(struct store *store, const struct gpu_span *span);
/* Stores what an attempt that has ended held. */
void gpu_hours_add_attempt(struct queue *queue, const struct attempt *attempt,
                           const struct record *record);
/* Answers ASK_GPU_HOURS, counting what is still running too. */
bool answer_gpu_hours(struct queue *queue, const struct question *question, struct answer *answer,
                      struct error *err);
