/* Which running jobs to suspend so that a waiting one fits. A pure function. */
#pragma once

#include "core/plan/plan.h"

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

/* Chooses victims, none of which could be spared, with the lowest priorities and then the latest
 * starts first. It reorders them. With an obstacle in the result, or no need, none is chosen. */
struct placement plan_preempt(const struct room *room, const struct demand *demand,
                              struct victims *victims);
void victims_free(struct victims *victims);
