/* Hands each question to the part that answers it, and makes sure that a change is made completely
 * or not at all, and only once. */
#pragma once

#include "queue/daemon/view.h"

struct dispatcher {
    struct queue *queue;
    struct viewer viewer;
    struct strings submit_warnings; /* added to the answer to every submit */
    bool stopping;                  /* the daemon is to stop after this turn of its loop */
    bool told_to_stop;              /* and that is because of `gpulot daemon stop` */
};

bool question_changes_things(const struct question *question);
/* Whether it is answered while the store is read-only, because its disk is full. */
bool question_needs_no_room(const struct question *question);
/* Fills in `answer`, with `error` set if it fails. A change that was made before, under the same
 * token, gets the same answer again. */
void answer_question(struct dispatcher *dispatcher, const struct question *question,
                     struct answer *answer);
void dispatcher_free(struct dispatcher *dispatcher);
