/* What the cards allow an automatic lot. Each goes by the cards that a demand may have. */
#pragma once

#include "core/plan/plan.h"

/* The largest lot on a card with no claims. As for a whole claim, a little foreign memory is taken
 * to be there for good, and more to be somebody's work, which will end. */
int64_t card_reach_mib(const struct card_room *card);
/* The largest lot that the demand could ever have on each of its GPUs. */
int64_t plan_largest_mib(const struct room *room, const struct demand *demand);
/* A lot for a job of which nothing is known: half a card, or a fair part that is free now. */
int64_t plan_ample_mib(const struct room *room, const struct demand *demand);
