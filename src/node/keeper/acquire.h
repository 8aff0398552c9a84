/* Waiting for room without a daemon. */
#pragma once

#include "node/machine/lot.h"
#include "node/machine/waitlist.h"

/* One try at claiming a lot, which takes or keeps a place in `place_in_line` if `will_wait`. With
 * CLAIM_NO_ROOM, `obstacle` says why. */
enum claim_result acquire_lot(struct machine *machine, struct waitlist *place_in_line,
                              const struct demand *demand, bool will_wait, struct lot *lot,
                              enum obstacle *obstacle, struct error *err);
