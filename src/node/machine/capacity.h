/* What the machine could hold if no job were running. */
#pragma once

#include "node/machine/state.h"

/* Fills `room` as if no job were running. Opens no ledger. */
void survey_capacity(const struct machine *machine, struct room *room);
