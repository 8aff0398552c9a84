/* A lot is all that one job has claimed: CPUs and memory on the host, and part or all of each of
 * its GPUs. */
#pragma once

#include "node/machine/machine.h"

struct lot_gpu {
    char *uuid;
    int64_t index, minor;
    int64_t mib; /* the size of the lot, or of the card */
    struct claim claim;
    int64_t instance; /* as in struct gpu */
    /* For making the lot larger: */
    char *ledger_path;             /* NULL for a whole claim */
    int64_t usable_mib, reach_mib; /* see core/plan/size.h */
    int64_t is_enclosed;           /* inside a job or shards: ignore the card's other users */
    int64_t whole;                 /* no other job can be on it */
};

/* What max_gpus allows all claims of the job's user together. */
struct allowance {
    int64_t mib;           /* 0 for no limit */
    int64_t whole_gpu_mib; /* what a whole GPU counts as */
};

struct lot {
    struct {
        LIST(struct lot_gpu);
    } gpus;
    struct claim host;
    /* With several GPUs, the CPUs of their NUMA nodes, in the text form of cpus.h. */
    char *near_cpus;
    struct allowance allowance;
};

extern const struct field lot_fields[];

/* Claims `demand` on `cards`, as the planner placed it in `room`: all of it or nothing. Returns
 * CLAIM_NO_ROOM if another process was quicker, also to take what its user's limits had left, or if
 * the sampler has released one of the cards. Then call machine_await_cards() and plan again. */
enum claim_result lot_claim(struct machine *machine, const struct room *room,
                            const struct demand *demand, card_set cards, struct lot *lot,
                            struct error *err);

/* The lot's claim with that index: first the GPUs', then the host's, then NULL. */
struct claim *lot_claim_at(struct lot *lot, size_t number);
/* Tells all planners when the claims will be gone, on the monotonic clock; 0 if that is unknown. */
void lot_set_end(struct lot *lot, int64_t end_ms);
/* Releases every claim, even if other processes have inherited the descriptors. */
void lot_release(struct lot *lot);
/* Keeps the sampler reading its GPUs for a while, even if they are drained or unused. */
void lot_want_samples(const struct lot *lot, struct sampler *sampler);
/* The indexes of its GPUs as a new string, such as "0,3". */
char *lot_indexes(const struct lot *lot);
