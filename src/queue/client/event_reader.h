/* Reads the queue's events in order, a page at a time, from whichever daemon is running. */
#pragma once

#include "queue/client/client.h"

struct event_reader {
    struct client *client;
    int64_t after_seq;  /* the next page begins after this event */
    bool skips_pruned;  /* until it has caught up, pruned events are left out and are no error */
    bool has_caught_up; /* it has reached the latest event at least once */
};

/* Replaces `page` with the next events. There may be none even if `page->more` is set.
 *
 * Once the reader has caught up, this waits for an event. It outlasts any restart of the daemon,
 * but does not start one that was stopped on purpose. It fails if an event that should come next
 * has been pruned, so no event is ever missed in silence. */
bool event_reader_next(struct event_reader *reader, struct answer *page, struct error *err);
