/* Claims in the ledger the very cards that HTCondor chose. */
#pragma once

#include "cluster/htcondor/slot.h"
#include "node/machine/lot.h"

/* Waits a little for claims that are in the way, since the slot's last job may still be leaving.
 * Memory in use under no claim earns a warning only: it would otherwise fail every job sent here.
 */
bool claim_grant(struct machine *machine, const struct slot_grant *grant, struct lot *lot,
                 struct error *err);
