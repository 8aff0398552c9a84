/* Keeps a faulty card from failing the whole queue. A card that the driver reports as healthy may
 * fail every job at once. Since it is then always free, it would get all the jobs.
 *
 * Failed jobs only make a card a suspect, since bad jobs look the same. A suspect is probed (see
 * card_probe.h), and gets no jobs from that user meanwhile. Only a failed probe drains it, for that
 * user and for a time. When the drain ends, the card is probed again before it gets a job. */
#pragma once

#include "queue/daemon/queue.h"

struct card_health {
    struct queue *queue;
    LIST(struct card_record);
};

void card_health_free(struct card_health *health);

/* Counts an attempt that has ended as a success or a failure on each of its cards. */
void health_note(struct card_health *health, const struct attempt *attempt,
                 const struct outcome *outcome);
/* Starts a probe of each suspect that has room for one, and takes that from `room`. Call it before
 * a pass that has GPU jobs to place, with a fresh survey. */
void health_start_probes(struct card_health *health, struct room *room);
/* Drains or clears the cards whose probes have ended. Call it before a pass. */
void health_finish_probes(struct card_health *health);
/* When to call health_finish_probes() again, or NO_DEADLINE. */
int64_t health_probes_deadline(const struct card_health *health);
/* Removes from `demand` the cards that are drained or being probed for this owner. */
void health_narrow(const struct card_health *health, int64_t owner, struct demand *demand);
/* Returns why the job waits if a drain or a probe is the cause, or else NULL. The caller frees it.
 */
char *health_explain(const struct card_health *health, int64_t owner, const struct demand *demand);
/* Keeps root's sampler running while the system daemon has GPU jobs, so that it records Xid errors
 * for all users; keepers ask only their own user's sampler. Returns when to call it again. */
int64_t health_keep_sampling(struct card_health *health);
