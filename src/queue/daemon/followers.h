/* After a retry, queues again the jobs that were cancelled because they depend on a retried job,
 * directly or through a chain. Jobs that a user cancelled stay cancelled. */
#pragma once

#include "queue/daemon/queue.h"

/* Set `queue`, `asker` and `room`, and leave the rest zero. */
struct followers {
    struct queue *queue;
    int64_t asker;
    int64_t room;              /* how many more jobs the asker may have in the queue */
    int64_t examined_id;       /* jobs up to this one have been dealt with */
    struct id_ranges requeued; /* the retried jobs and the followers that came back */
    struct id_ranges revived;  /* only those followers */
    struct id_ranges left;     /* followers that stay cancelled */
    char *why_left;            /* for the first of those */
};

/* Call it just before retrying job `id`, for each such job in ascending order. It first brings
 * back the followers with lower ids, since the job may depend on them. */
void followers_before_retry(struct followers *followers, int64_t id);
/* Brings back the remaining followers. Adds them all to the answer's ids, with notes. */
void followers_finish(struct followers *followers, struct answer *answer);
void followers_free(struct followers *followers);
