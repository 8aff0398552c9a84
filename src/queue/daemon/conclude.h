/* Ends an attempt whose record is no longer locked: kills what is left of it, asks
 * core/job/attempt.h what follows, and stores that. */
#pragma once

#include "queue/daemon/card_health.h"
#include "queue/daemon/keepers.h"

/* Returns false, having stored nothing, if it must be called again later: some of the job's
 * processes remain, the record could not be read for lack of resources, or it needs a search of
 * /proc for survivors and `may_search` is false. */
bool attempt_conclude(struct queue *queue, struct card_health *health,
                      const struct keepers *keepers, struct attempt *attempt, bool may_search);
