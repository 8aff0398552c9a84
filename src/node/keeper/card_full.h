/* Tells a job why the driver refused it memory for which its lot had room. */
#pragma once

#include "node/keeper/internal.h"

/* Looks into a failure that one of the job's processes has posted, if there is one. `usage` is the
 * job's part of the keeper's sample. Unless this is the `last` chance, it may wait for a later
 * sample. Returns true if it has set the outcome's `card_full` and written a line to the log. */
bool card_full_explain(struct keeper *keeper, const struct watchdog_usage *usage, bool last);
