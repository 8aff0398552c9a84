/* Keeps a bad card from eating the queue. A card that the driver calls sound may fail every job at
 * once, and since it is then always free, it gets them all.
 *
 * The evidence is within one batch, the jobs of one submit: several quick failures in a row on
 * this card, and a job that succeeds, or outlives them by far, on another. While that job is too
 * young to tell, the card waits. The verdict is a drain for the batch's owner alone, and it ends
 * by itself, since a run of bad jobs on the only free card looks just the same. */
#pragma once

#include "queue/daemon/queue.h"

struct card_health {
    struct queue *queue;
    LIST(struct batch_result);
};

void card_health_free(struct card_health *health);

/* Call it when an attempt has ended, before its job takes the outcome. */
void health_note(struct card_health *health, const struct attempt *attempt,
                 const struct outcome *outcome);
/* Call it before planning. */
void health_check_suspects(struct card_health *health);
/* Leaves `demand` the cards that are neither drained nor under suspicion. */
void health_narrow(const struct card_health *health, int64_t owner, struct demand *demand);
/* Why a job waits, if it is for a drain; otherwise NULL. */
char *health_explain(const struct card_health *health, int64_t owner, const struct demand *demand);
/* Call it after planning. The keepers of the system daemon ask their users' samplers, so this
 * keeps root's running beside their jobs, to hear of Xids on behalf of everyone. Returns when to
 * call it again. */
int64_t health_keep_sampling(struct card_health *health);
