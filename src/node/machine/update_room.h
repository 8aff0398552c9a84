/* Whether a running job may have a larger lot or more time. The lot must fit its cards, and neither
 * may take room that is reserved for a job of another user or of another gpulot process. The user's
 * own queued jobs may be delayed. More time must also end before a planned drain. */
#pragma once

#include "node/machine/lot.h"
#include "node/machine/survey.h"
#include "node/machine/waitlist.h"

/* Set the members up to `context`, and leave the rest zero. One serves all the jobs of an update,
 * so that they are not given the same room twice. */
struct update_room {
    struct machine *machine;
    const struct waitlist *waitlist; /* this process's own place, which reserves nothing */
    bool is_administrator;           /* who decides who waits, and when maintenance begins */
    /* Calls update_room_reserve() for the waiting jobs that have no ticket. May be NULL. */
    void (*reserve_more)(struct update_room *room);
    const void *context;
    bool is_surveyed, has_reservations;
    struct survey survey;
    struct timeline timeline;
};

/* A change of a running job's request. */
struct running_change {
    const struct lot *lot;
    int64_t uid;
    int64_t lot_mib; /* the size that it has now, even if its lot is automatic */
    const struct request *before, *after;
    int64_t ran_ms; /* how much of its time it has used */
};

void update_room_reserve(struct update_room *room, const struct demand *demand);
/* Takes the room for the change, or says why there is none. */
bool update_room_take(struct update_room *room, const struct running_change *change,
                      struct error *err);
void update_room_free(struct update_room *room);
