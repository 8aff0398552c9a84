/* Whether a running job may have a larger lot or more time. The lot must fit its cards, and neither
 * may take room that is reserved for a job of another user or of another gpulot process. The user's
 * own queued jobs may be delayed. More time must also end before a planned drain. */
#pragma once

#include "node/machine/survey.h"
#include "queue/daemon/schedule.h"

/* Set `scheduler` and `asker`, and leave the rest zero. One serves all the jobs of an update, so
 * that they are not given the same room twice. */
struct update_room {
    const struct queue_scheduler *scheduler;
    int64_t asker;
    bool is_surveyed, has_reservations;
    struct survey survey;
    struct timeline timeline;
};

/* Takes the room for changing the attempt's request from `before` to `after`, or says why there is
 * none. `ran_ms` is how much of its time the job has used. */
bool update_room_take(struct update_room *room, const struct attempt *attempt,
                      const struct request *before, const struct request *after, int64_t ran_ms,
                      struct error *err);
void update_room_free(struct update_room *room);
