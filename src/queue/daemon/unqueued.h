/* The system daemon's count of the claims that it did not make: those of `run`, `pick` and users'
 * own daemons. It reads the ledgers every second, so their holders need not tell it anything, and
 * may be killed at any moment. Their use goes into the fair shares and the GPU-hours. */
#pragma once

#include "queue/daemon/queue.h"

/* Initialise with zeros. */
struct unqueued_counter {
    int64_t counted_ms, due_ms;
};

/* Counts the time since the last call, and publishes the limits and the fair shares. Use is stored
 * once a minute, when a user's last claim has gone, and at once if `is_last`. */
void unqueued_count_if_due(struct unqueued_counter *counter, struct queue *queue, bool is_last);
int64_t unqueued_deadline(const struct unqueued_counter *counter, const struct queue *queue);
void unqueued_free(struct queue *queue);
