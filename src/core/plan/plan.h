/* Where a waiting job goes, or why it cannot. Pure functions of the room on the machine.
 *
 * Callers offer jobs in the order in which they should start. One that does not fit reserves what
 * it is waiting for, so the jobs after it cannot starve it. Where time limits show that the
 * reservation cannot begin yet, they may use its room until then. See docs/reference/scheduling.md.
 */
#pragma once

#include "core/job/request.h"

enum {
    MOST_CARDS = 64,
    ON_HOST = MOST_CARDS, /* in place of a card: the CPUs and host memory */
    MOST_STALLED = 64,    /* kinds of request that a job may pass */
};

#define END_OF_TIME INT64_MAX

/* Bit N is card N of the room. */
typedef uint64_t card_set;

static inline card_set card_bit(size_t card)
{
    return UINT64_C(1) << card;
}

static inline int64_t card_count(card_set cards)
{
    return __builtin_popcountll(cards);
}

/* Of two limits, where 0 is none. */
static inline int64_t tighter_limit(int64_t a, int64_t b)
{
    return a && b ? smaller(a, b) : larger(a, b);
}

struct card_room {
    bool working;
    bool exclusive; /* the driver admits one process, so every claim is whole */
    int64_t usable_mib;
    int64_t claims;
    bool whole;           /* its one claim is for all of it */
    int64_t taken_mib;    /* over its claims, the sum of what each claimed or, if more, uses */
    int64_t foreign_mib;  /* in use under no claim */
    int64_t display_mib;  /* the part of that which draws a screen */
    int64_t reserved_mib; /* for earlier jobs that are waiting, and might begin at any moment */
    bool reserved_whole;
    int64_t reserved_claims;  /* how many jobs that is */
    int64_t reserved_limit;   /* the lowest `max_per_gpu` among them; 0 if none has one */
    int64_t busy_percent;     /* of the time, a kernel has been running */
    int64_t newcomers;        /* claims that have yet to use it, so that figure leaves them out */
    const uint8_t *distances; /* to each card, nearer ones lower; NULL or 0 where unknown */
};

struct supply {
    int64_t total, taken, reserved;
};

/* A change to one card, or to the host, that lies ahead. */
struct event {
    int64_t at_ms;
    bool begins; /* a reservation; otherwise a claim ends, at the latest */
    bool whole;
    size_t card;
    int64_t mib, cpus;
    int64_t max_per_gpu; /* of a reservation */
};

/* In order of time, and at one time, ends first. A claim with no time limit is not in it. */
struct timeline {
    LIST(struct event);
};

struct room {
    struct card_room cards[MOST_CARDS];
    size_t card_count;
    struct supply cpus, mem_mib;
    bool pack; /* a whole-GPU job waits: fill cards, instead of spreading over idle ones */
    int64_t now_ms;
    struct timeline *timeline; /* the planner adds to it; without one, nothing is backfilled */
};

struct demand {
    int64_t gpus;
    int64_t gpu_mem_mib; /* 0 for whole cards */
    int64_t cpus;
    int64_t mem_mib;
    card_set allowed;
    int64_t lasts_ms;    /* how long it can hold its lot; 0 if there is no limit */
    int64_t max_per_gpu; /* a share starts only on cards with fewer claims; 0 for any */
    bool may_grow;       /* its lot is automatic */
};

enum obstacle {
    NO_OBSTACLE,
    TOO_FEW_GPUS,   /* even if nothing else ran */
    TOO_FEW_CPUS,   /* likewise */
    TOO_LITTLE_MEM, /* likewise */
    FOREIGN_MEMORY, /* processes that gpulot did not start hold what it needs */
    GPUS_BUSY,
    GPUS_AT_LIMIT, /* those with room have as many jobs as its `max_per_gpu` */
    CPUS_BUSY,
    MEM_BUSY,
    EARLIER_JOB, /* there is room, but it is reserved */
};

struct placement {
    enum obstacle obstacle;
    card_set cards;
    int64_t reserved_from_ms; /* if other jobs are the obstacle */
};

struct demand demand_of(const struct request *request, card_set allowed);
/* The `lasts_ms` of a job with this time limit, or with none (0). */
int64_t lot_lasts_ms(int64_t time_seconds, int64_t kill_grace_seconds);

/* Takes the room for `demand` if it fits, and otherwise reserves it. */
struct placement plan_place(struct room *room, const struct demand *demand);
/* The same for a job that is out of its turn, and so reserves nothing. */
struct placement plan_backfill(struct room *room, const struct demand *demand);

/* Whether the end of other jobs would remove the obstacle. */
static inline bool obstacle_is_other_jobs(enum obstacle obstacle)
{
    return obstacle >= GPUS_BUSY;
}

/* The room as it would be with no claims, and optionally no foreign memory. */
struct room room_emptied(const struct room *room, bool keep_foreign);

void timeline_add(struct timeline *timeline, struct event event);
void timeline_free(struct timeline *timeline);
