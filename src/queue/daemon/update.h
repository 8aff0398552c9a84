/* The daemon's side of `gpulot update`. See docs/internals/update.md. */
#pragma once

#include "queue/daemon/schedule.h"

/* Answers ASK_UPDATE. The answer's `ids` are the jobs that were changed, and its `jobs` have the
 * new requests of those whose keepers must still follow. If it fails, the caller must undo what it
 * has written to the store. */
bool answer_update(const struct queue_scheduler *scheduler, const struct question *question,
                   struct answer *answer, struct error *err);
