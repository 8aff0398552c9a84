/* Adds a batch of jobs to the store. */
#pragma once

#include "queue/daemon/queue.h"

/* Answers ASK_SUBMIT with the new jobs' ids and a copy of `warnings`. It sets `ask_again`, and adds
 * nothing, if this daemon should stop so that the client can start one that suits the batch. After
 * that or an error, the caller must undo the changes. */
bool answer_submit(struct queue *queue, const struct strings *warnings,
                   const struct question *question, struct answer *answer, struct error *err);
/* Restores the settings that a personal daemon took from its latest submits. */
void submit_restore_settings(struct queue *queue);
