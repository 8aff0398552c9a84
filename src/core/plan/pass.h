/* One scheduling pass: which of the waiting jobs start now. The daemon, the start estimates and the
 * replay all run it, each on its own kind of queue. It makes no system call.
 *
 * Jobs that ask for the same thing, whatever their time limits, share a lane. The pass offers the
 * first job of each lane to the planner, always for the user with the least usage. A job that does
 * not fit reserves room, and its lane is stalled. After that, the lanes that wait only because of a
 * reservation, or for a planned drain, offer their shortest jobs, to fill the gaps. See
 * docs/reference/scheduling.md. */
#pragma once

#include "core/plan/plan.h"

enum {
    /* A job reserves nothing if each card that it may use is already awaited by so many of its
     * user's lanes. It still starts if it fits. This bounds the cost of the reservations. */
    MOST_RESERVING_LANES = 64
};

/* A lane, and the job that it offers. The queue fills this in. */
struct pass_lane {
    int64_t id, job;
    int64_t rank;           /* for the queue, to find the lane that follows */
    int64_t array, at_once; /* of an array with a % limit; otherwise 0 */
};

struct pass_user {
    int64_t owner;
    double usage;
    /* The caller leaves the rest zeroed. */
    struct pass_lane lane; /* the latest that had a turn */
    int64_t stalled_lanes;
    /* For each card, and for ON_HOST: the lanes with a reservation that may use it. */
    int waiting_for[MOST_CARDS + 1];
};

struct pass_users {
    LIST(struct pass_user);
};
DEFINE_LIST_FREE(pass_users);

struct stalled_lane {
    int64_t lane;
    enum obstacle obstacle;
    bool is_too_long; /* as in its first job's demand */
};

struct stalled_lanes {
    LIST(struct stalled_lane);
};

struct pass {
    const struct pass_queue *queue;
    void *context; /* for the queue's functions */
    struct room *room;
    struct pass_users users; /* those with a job that is ready; the pass removes them as it goes */
    /* gpulot uses the first. The others are for comparisons and tests. */
    enum pass_policy {
        POLICY_BACKFILL,
        POLICY_ONE_RESERVATION, /* only the first job that does not fit reserves */
        POLICY_IN_ORDER,        /* the pass ends at the first job that does not fit */
    } policy;
    struct stalled_lanes stalled; /* the result: the lanes whose first job did not fit, and why */
};

/* How the pass reads a queue and starts its jobs. */
struct pass_queue {
    /* Replaces `user->lane` with the user's lane whose first job comes next; a lane comes again
     * after its first job has started. Returns false if there is none. It may leave out lanes for
     * which pass_can_skip() holds. */
    bool (*next_lane)(struct pass *pass, struct pass_user *user);
    /* Each call gives one more lane with a ready job that wants whole GPUs, until it returns false.
     * `lane` is zeroed for the first. */
    bool (*next_whole_gpu_lane)(struct pass *pass, struct pass_lane *lane);
    /* Completes `lane`, of which `id` is set, with its ready job that has the shortest time limit.
     * Returns false if none has a limit. */
    bool (*shortest_job)(struct pass *pass, struct pass_lane *lane);
    int64_t (*running_in_array)(struct pass *pass, int64_t array);
    /* Returns what the lane's job asks for. `in_turn` is false when it is offered to fill a gap. */
    struct demand (*demand)(struct pass *pass, const struct pass_lane *lane, bool in_turn);
    /* Starts the job, whose room has been taken. Returning false ends the pass. */
    bool (*start)(struct pass *pass, const struct pass_lane *lane, const struct demand *demand,
                  card_set cards);

    /* The rest may be NULL. */
    /* Returns what a job that starts adds to its user's usage. */
    double (*cost)(struct pass *pass, const struct demand *demand);
    /* Called before the first turn, to set aside room for jobs outside the queue that go first. */
    void (*before_turns)(struct pass *pass);
    /* Called with the planner's answer for each job that is offered in its turn. */
    void (*after_offer)(struct pass *pass, const struct demand *demand, enum obstacle obstacle);
    /* Called when all lanes have had their turns, before the gaps are filled. */
    void (*after_turns)(struct pass *pass);
};

void pass_run(struct pass *pass);
void pass_free(struct pass *pass);

/* Whether an array with this % limit, or 0 for none, may start no further job. */
static inline bool array_is_throttled(int64_t at_once, int64_t running)
{
    return at_once && running >= at_once;
}

/* Whether a job of this user's that asks for at least `least` would neither start nor reserve. It
 * lets a queue with very many lanes get past them without working out each job's exact demand. */
bool pass_can_skip(const struct pass *pass, const struct pass_user *user,
                   const struct demand *least);
