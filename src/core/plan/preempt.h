/* Which running jobs to suspend so that a waiting one fits. A pure function. */
#pragma once

#include "core/plan/plan.h"

/* A running job that may be suspended. */
struct victim {
    int64_t job;
    int64_t priority, started_ms;
    card_set cards;
    int64_t gpu_mem_mib; /* claimed on each of them */
    int64_t cpus;
    int64_t moved_mib; /* the host memory that suspending it takes */
    bool is_chosen;
};

struct victims {
    LIST(struct victim);
};
DEFINE_LIST_FREE(victims);

/* Adds its claim of `mib` on a card, of which it uses `used_mib`; that is negative if unknown. */
void victim_add_claim(struct victim *victim, size_t card, int64_t mib, int64_t used_mib);

/* Sets `is_chosen` on enough victims for `demand` to fit, and on none that is not needed. It
 * prefers low priorities, then late starts, and reorders the list. Returns where the job would
 * start. If that has an obstacle, or the job fits already, no victim is chosen. */
struct placement plan_preempt(const struct room *room, const struct demand *demand,
                              struct victims *victims);
