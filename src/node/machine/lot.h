/* All that one job has claimed: a part of the host, and a part or the whole of each of its GPUs. */
#pragma once

#include "node/machine/machine.h"

struct lot_gpu {
    char *uuid;
    int64_t index, minor;
    int64_t mib; /* the size of the lot, or of the card */
    struct claim claim;
    int64_t instance; /* as in struct gpu */
    /* For a lot that may grow: */
    char *ledger_path;             /* NULL for a whole claim */
    int64_t usable_mib, reach_mib; /* see core/plan/size.h */
    int64_t is_enclosed;           /* so what else is on the card is not its to count */
    int64_t whole;                 /* no other job can be on it */
};

struct lot {
    struct {
        LIST(struct lot_gpu);
    } gpus;
    struct claim host;
    char *near_cpus; /* with several GPUs: those of their NUMA nodes, as node/machine/cpus.h has
                        them */
};

extern const struct field lot_fields[];

/* Claims what the planner placed in `room`: all of it or, if someone was quicker, none. It also
 * finds no room on a card that the sampler has released: see machine_await_cards(), and plan again.
 */
enum claim_result lot_claim(struct machine *machine, const struct room *room,
                            const struct demand *demand, card_set cards, struct lot *lot,
                            struct error *err);

/* Its claims by number: first the GPUs', then the host's, then NULL. */
struct claim *lot_claim_at(struct lot *lot, size_t number);
/* Gives the lot up, for every process that has its descriptors. */
void lot_release(struct lot *lot);
/* Keeps the sampler reading its GPUs for a while, even if they are drained or unused. */
void lot_want_samples(const struct lot *lot, struct sampler *sampler);
/* "0,3" */
char *lot_indexes(const struct lot *lot);
