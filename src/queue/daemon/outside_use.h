/* The system daemon's watch for processes that use a GPU under no claim. It runs the
 * administrator's `outside_hook` once for each, and with `gpulot_only` it ends them. */
#pragma once

#include "base/process.h"
#include "node/machine/node_watch.h"
#include "queue/daemon/queue.h"

struct sighting {
    struct process process;
    int64_t card;
    bool is_reported;
    int64_t warned_ms; /* when it got SIGTERM, or 0 */
};

struct sightings {
    LIST(struct sighting);
};
DEFINE_LIST_FREE(sightings);

/* Initialise with zeros. */
struct outside_watch {
    struct node_watch nodes;
    struct sightings sightings;
    int64_t checked_us; /* when the sample that was last looked at was taken */
    int64_t due_ms;
};

void outside_watch_if_due(struct outside_watch *watch, struct queue *queue);
int64_t outside_watch_deadline(const struct outside_watch *watch, const struct queue *queue);
void outside_watch_free(struct outside_watch *watch);
