/* A lot whose job is suspended. The GPUs and CPUs are given back, and the claim on host memory
 * grows by what was on the GPUs. The claims are made again on the same descriptors, which the job
 * has inherited, so they still outlive a keeper that is killed. */
#pragma once

#include "node/machine/lot.h"

struct saved_claim {
    struct ledger ledger;        /* opened again, since a descriptor cannot see its own locks */
    int64_t cells[TICKET_SINCE]; /* the columns of a claim, as they were */
};

struct suspended_lot {
    LIST(struct saved_claim); /* in the order of lot_claim_at() */
    int64_t moved_mib;
    int64_t since_ms;
    bool is_parked; /* its processes run on, so it keeps its CPUs and its time counts */
};

/* Saves the claims, and adds `moved_mib` to the claim on host memory. Fails if all claims together
 * would then exceed `mem_limit_mib`. */
bool suspended_lot_begin(struct suspended_lot *suspended_lot, struct lot *lot, int64_t moved_mib,
                         int64_t mem_limit_mib, struct error *err);
/* Releases the GPUs and CPUs. Returns the largest amount it had on one GPU, or 0 for whole
 * cards. */
int64_t suspended_lot_release(const struct suspended_lot *suspended_lot, struct lot *lot);
/* Claims the GPUs and CPUs again, all or none. `limits_mib` has a limit for each GPU of the lot. */
bool suspended_lot_reclaim(const struct suspended_lot *suspended_lot, struct lot *lot,
                           const int64_t *limits_mib, int64_t cpu_limit);
/* Releases the extra host memory, and extends the time limits by the time spent suspended. */
void suspended_lot_end(struct suspended_lot *suspended_lot, struct lot *lot);
void suspended_lot_free(struct suspended_lot *suspended_lot);
