/* What each user holds of the machine, going by the ledgers. So it makes no difference whether a
 * claim was made by the system daemon, a user's own daemon, `run` or `pick`. */
#pragma once

#include "node/machine/state.h"

struct holding {
    int64_t jobs;
    double gpus; /* see gpus_worth() */
    int64_t cpus, mem_mib;
};

/* One job's claims. Jobs with the same owner, such as one script's picks, have all their GPUs
 * listed under the first of them. */
struct holder {
    struct claim_owner owner;
    int64_t slot; /* of its claim on the host, or -1 if it has none there */
    struct holding holding;
    card_set cards;
};

struct holders {
    LIST(struct holder);
};
DEFINE_LIST_FREE(holders);

/* The usable memory of the largest GPU. */
int64_t largest_gpu_mib(const struct machine *machine);
/* How many GPUs so many lots count as. A whole GPU, for which `gpu_mem_mib` is 0, is one, and a lot
 * is its fraction of the largest GPU. */
double gpus_worth(const struct machine *machine, int64_t gpus, int64_t gpu_mem_mib);
/* What a job with this demand holds once it runs. */
struct holding holding_of_demand(const struct machine *machine, const struct demand *demand);
void holding_add(struct holding *sum, struct holding more);

/* Replaces `holders` with all that the ledgers show. It sees the GPUs of the last sample. */
void holders_read(struct machine *machine, struct holders *holders);
struct holding holders_sum(const struct holders *holders, int64_t uid);
