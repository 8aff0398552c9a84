/* Keeps a running job's row and its keeper in agreement about its time limit and its lot. An update
 * changes the row first. After the commit the keeper is asked to follow, and if it cannot, the row
 * is changed back. See docs/internals/update.md. */
#pragma once

#include "node/keeper/record.h"
#include "queue/daemon/queue.h"

/* Call it when the row of a running job has been changed, and the change will not be undone. */
void running_update_begin(struct queue *queue, struct attempt *attempt);
/* For an attempt that is adopted: goes on with an update that an earlier daemon left unfinished.
 * Returns false, with errno, if it lacks the memory or descriptors to look. */
bool running_update_recover(struct queue *queue, struct attempt *attempt);
/* For an attempt that has ended: takes back a change that its keeper never made. */
void running_update_conclude(struct queue *queue, struct attempt *attempt,
                             const struct record *record);

/* Sends the requests of committed updates, and reads the keepers' replies. */
void running_updates_check(struct queue *queue);
/* Returns when to call that again. */
int64_t running_updates_deadline(const struct attempts *attempts);
