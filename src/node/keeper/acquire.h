/* Claims a lot without a daemon, for `gpulot run` and the like. */
#pragma once

#include "node/machine/lot.h"
#include "node/machine/waitlist.h"

/* Tries once to claim a lot. If there is no room it returns CLAIM_NO_ROOM, sets `obstacle` to the
 * reason and, if `will_wait`, takes or keeps a place in the machine's waitlist. */
enum claim_result acquire_lot(struct machine *machine, struct waitlist *place_in_line,
                              const struct demand *demand, bool will_wait, struct lot *lot,
                              enum obstacle *obstacle, struct error *err);
