/* Fair shares and limits among the users of the system daemon. A personal daemon has one owner and
 * no limits, so there all of this comes to the order of the lanes. */
#pragma once

#include "queue/daemon/internal.h"

struct contender {
    struct lane lane; /* the last one that was given out */
    double past;      /* GPU-milliseconds */
    int passed_over;  /* lanes */
};

/* One pass over the lanes. Zeroed, it is at the start. */
struct order {
    LIST(struct contender);
    bool begun;
};

/* Finds the users whose jobs are ready. order_next() does so itself. */
void order_begin(struct store *store, struct order *order);
/* The next lane of whichever user has had the least, counting the jobs that are running by now. It
 * is good until the next call. NULL when there is no other. */
const struct lane *order_next(struct daemon *daemon, struct order *order);
/* Notes that a lane could not start. After so many of one user's, the pass leaves out the rest. */
void order_pass_over(struct order *order, const struct lane *lane);
void order_free(struct order *order);

/* In GPU-milliseconds: what a job adds to its user's use, and that use with the running jobs. */
double fairshare_cost(const struct daemon *daemon, const struct demand *demand, int64_t ms);
double fairshare_usage(const struct daemon *daemon, const struct contender *contender,
                       int64_t now_ms);
/* Counts an attempt that has ended against its owner. */
void fairshare_charge(struct daemon *daemon, const struct attempt *attempt, int64_t ended_ms);

/* The name of the setting that keeps the lane's next job from starting now, or NULL. */
const char *fairshare_limit_reached(const struct daemon *daemon, const struct lane *lane);
/* Whether a job of this lane is within max_gpus on its own. */
bool fairshare_admit(const struct daemon *daemon, const struct lane *lane, struct error *err);
