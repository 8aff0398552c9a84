/* Answers ASK_EVENTS. A reader asks for one page at a time and keeps its own place, so the daemon
 * holds at most one page for it, however far behind it falls. */
#pragma once

#include "queue/store/jobs.h"

/* Answers with a page of the events after `after_seq`. Fails if the queue has no such event. */
bool answer_events(struct store *store, const struct question *question, struct answer *answer,
                   struct error *err);

/* Whether the question asks to wait for an event, and none has come yet. */
bool events_are_awaited(struct store *store, const struct question *question);
