/* The descriptors by which forked children keep this process's memory in the count, as the driver's
 * own descriptors keep it on the card. See count.h. */
#pragma once

#include "cap/lots.h"

/* Call it when the program starts the driver, since a child that is forked from then on keeps even
 * what is allocated later. Without the mutex. */
void fork_locks_open(void);
/* Call it on taking a slot. With the mutex. */
void fork_locks_cover_slot(struct lot *lot);
