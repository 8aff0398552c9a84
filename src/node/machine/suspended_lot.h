/* A lot whose job is suspended. The GPUs and CPUs are given back, and the claim on host memory
 * grows by what was on the GPUs. The claims are made again on the same descriptors, which the job
 * has inherited, so they still outlive a keeper that is killed. */
#pragma once

#include "node/machine/lot.h"

struct saved_claim {
    struct ledger ledger; /* the same node, opened anew, since a description cannot see its own */
    int64_t cells[TICKET_SINCE]; /* the columns of a claim, as they were */
};

struct suspended_lot {
    LIST(struct saved_claim); /* in the order of lot_claim_at() */
    int64_t moved_mib;
    int64_t since_ms;
};

/* Claims the host memory, within `mem_limit_mib` for all claims together. */
bool suspended_lot_begin(struct suspended_lot *suspended_lot, struct lot *lot, int64_t moved_mib,
                         int64_t mem_limit_mib, struct error *err);
/* Gives back the GPUs and CPUs. Returns the most that it had on a GPU, or 0 for whole cards. */
int64_t suspended_lot_yield(const struct suspended_lot *suspended_lot, struct lot *lot);
/* Claims all of them again, or none. There is a limit for each GPU of the lot. */
bool suspended_lot_reclaim(const struct suspended_lot *suspended_lot, struct lot *lot,
                           const int64_t *limits_mib, int64_t cpu_limit);
/* Gives back the host memory, and moves the claims' ends on by the time that has passed. */
void suspended_lot_end(struct suspended_lot *suspended_lot, struct lot *lot);
void suspended_lot_free(struct suspended_lot *suspended_lot);
