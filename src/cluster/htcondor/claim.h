/* Claims in the ledger exactly the cards that HTCondor chose. */
#pragma once

#include "cluster/htcondor/slot.h"
#include "node/machine/lot.h"

/* Retries for up to 15 seconds if other claims are in the way, since the slot's previous job may
 * still be exiting. Memory used without a claim causes only a warning, because an error would fail
 * every job sent to this machine. */
bool claim_grant(struct machine *machine, const struct slot_grant *grant, struct lot *lot,
                 struct error *err);
