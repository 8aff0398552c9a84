/* Where and from when a job that does not fit is promised room.
 *
 * Reservations are not stored: each pass, of any user's planner, works them out from the claims.
 * Jobs that start in between never make the reserved cards worse by the measure that chose them,
 * so a reservation only ever moves to better cards.
 *
 * A claim with no time limit is treated in two ways. When cards are chosen, it is assumed never to
 * end. When the reservation's beginning is set, it is assumed to end at once, since other jobs may
 * use the room only up to that beginning. */
#pragma once

#include "core/plan/room.h"

/* Reserves room for `demand`, and returns when the reservation begins. */
int64_t reserve(struct room *room, const struct demand *demand);
