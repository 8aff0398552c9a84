/* Which cards a job gets, when it fits on more than it needs. */
#pragma once

#include "core/plan/room.h"

struct cost {
    int64_t first, second; /* lower is better; the second breaks ties */
};

/* Returns the `count` cards of `among` with the lowest `costs`, or all if there are fewer. */
card_set cheapest_cards(const struct room *room, card_set among, int64_t count,
                        const struct cost *costs);
/* Returns the cards on which `demand` should start. `fitting` must hold enough of them. */
card_set choose_cards(const struct room *room, const struct demand *demand, card_set fitting);
