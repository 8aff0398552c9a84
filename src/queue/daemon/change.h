/* Cancel, hold, release, retry and the other commands that change existing jobs. */
#pragma once

#include "queue/daemon/queue.h"

/* Applies the question's verb to those of the chosen jobs that it suits and that the asker may
 * change, and lists them in the answer. After an error, the caller must undo the changes. */
bool answer_change(struct queue *queue, const struct question *question, struct answer *answer,
                   struct error *err);
