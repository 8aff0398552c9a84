/* How many jobs each host is given at once, and which queued jobs should move. Pure functions. */
#pragma once

#include "cluster/ssh/progress.h"

struct slot_choice {
    int64_t slots[2 * MOST_SPREAD_HOSTS];
    bool has_room[2 * MOST_SPREAD_HOSTS]; /* for a waiting job, at this moment */
};

/* While many jobs wait, each host gets the slots that it would have to itself. A full host thus
 * holds a few jobs in its queue, where they wait their turn with those of its other users. If all
 * fit at once, they are shared in proportion to the room, since parallel fills host after host. */
void slots_choose(const struct spread_progress *progress, struct slot_choice *choice);
/* Names queued attempts for which another host has room that no waiting job will take. */
void slots_find_movable(const struct spread_progress *progress, struct strings *attempts);
