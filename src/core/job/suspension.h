/* The state of a suspend or resume, as the keeper records it. No member ever goes back to zero,
 * because a later zero in a record does not replace an earlier value. */
#pragma once

#include "base/serialize.h"

enum suspension_phase {
    NEVER_SUSPENDED = 0,
    SUSPENSION_LEAVING = 1,   /* it still has its lot */
    SUSPENSION_AWAY = 2,      /* it has given its GPUs and CPUs back */
    SUSPENSION_RETURNING = 3, /* it has its lot again */
    SUSPENSION_OVER = 4,
};

struct suspension {
    int64_t phase;
    int64_t last_handled;         /* the number of the last request that was handled */
    int64_t last_failed;          /* the number of the last request that failed */
    char *problem;                /* why it failed */
    int64_t is_fatal;             /* that failure ended the job */
    int64_t lot_mib;              /* what it needs on each GPU to return; 0 for whole cards */
    int64_t since_ms, earlier_ms; /* when the last suspension began, and how long others took */
};

extern const struct field suspension_fields[];

static inline bool suspension_is_on(const struct suspension *suspension)
{
    return suspension->phase != NEVER_SUSPENDED && suspension->phase != SUSPENSION_OVER;
}

/* How long the job has been kept from running by `now_ms`, which is since 1970. */
int64_t suspension_total_ms(const struct suspension *suspension, int64_t now_ms);
