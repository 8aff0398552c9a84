/* Keeps a faulty card from failing the whole queue. A card that the driver reports as healthy may
 * fail every job at once. Since it is then always free, it would get all the jobs.
 *
 * The evidence comes from one batch, the jobs of one submit: several quick failures in a row on
 * this card, and a job that succeeds on another or runs much longer there. Until that job has run
 * long enough to tell, the card is a suspect and gets no jobs from that user. A card that is found
 * faulty is drained for that user only, and only for a time, since a run of bad jobs on the only
 * free card looks the same. */
#pragma once

#include "queue/daemon/queue.h"

struct card_health {
    struct queue *queue;
    LIST(struct batch_result);
};

void card_health_free(struct card_health *health);

/* Counts an attempt that has ended as a success or a failure on each of its cards. */
void health_note(struct card_health *health, const struct attempt *attempt,
                 const struct outcome *outcome);
/* Drains or clears each suspect for which there is now enough evidence. Call it before a pass. */
void health_check_suspects(struct card_health *health);
/* Removes from `demand` the cards that are drained or suspect for this owner. */
void health_narrow(const struct card_health *health, int64_t owner, struct demand *demand);
/* Returns why the job waits if a drain is the cause, and otherwise NULL. The caller frees it. */
char *health_explain(const struct card_health *health, int64_t owner, const struct demand *demand);
/* Keeps root's sampler running while the system daemon has GPU jobs, so that it records Xid errors
 * for all users; keepers ask only their own user's sampler. Returns when to call it again. */
int64_t health_keep_sampling(struct card_health *health);
