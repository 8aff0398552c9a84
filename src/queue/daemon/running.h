/* The jobs that are running or suspended. The daemon keeps these in memory, beside their rows. */
#pragma once

#include "node/keeper/suspend_request.h"
#include "node/machine/lot.h"

/* What an attempt's record says of suspending it, and what the planner has found: see suspend.h. */
struct suspend_state {
    bool is_preemptible;
    int64_t priority, max_per_gpu;
    int64_t number, wish, for_job; /* of the last bidding */
    card_set for_cards;
    int64_t phase, obeyed, lot_mib; /* of its suspension */
    int64_t left_us;                /* when it left its GPUs, until there is a later sample */
    int64_t exempt_until_ms;
    enum obstacle obstacle; /* to its return */
    int64_t check_due_ms;   /* when to read the record again, while a change is under way */
    bool lacks_room;        /* its keeper did not find the room that the planner saw */
};

/* A job that the store calls running or suspended. */
struct attempt {
    enum {
        PREPARED,       /* its keeper starts after the commit */
        OWN,            /* its keeper is our child */
        ADOPTED,        /* its keeper was an earlier daemon's, so its lock must be polled */
        WITHOUT_KEEPER, /* its keeper is gone, or has let go of it */
        CONCLUDED,      /* its record is removed after the commit */
    } phase;
    int64_t job, array_id, owner;
    int64_t kind;         /* its lane's */
    struct demand demand; /* but for its cards */
    int64_t started_ms;
    int64_t submitted_ms; /* the same for all the jobs of one submit */
    char *record_path;
    char *record_link; /* through /proc to `record_fd`, once the record has been removed */
    int record_fd;     /* while PREPARED, and for that link */
    struct lot lot;    /* whose claims are open while PREPARED */
    pid_t keeper;
    bool keeper_failed; /* of its own accord, so another would fail too */
    bool keeps_record;
    bool must_end; /* and its keeper has yet to be told */
    struct suspend_state suspend;
};

/* The path at which its record can be opened. */
static inline const char *record_of(const struct attempt *attempt)
{
    return attempt->record_link ? attempt->record_link : attempt->record_path;
}

struct attempts {
    LIST(struct attempt);
    bool any_suspension; /* one has been preemptible or asked to suspend; saves searching if not */
};

/* Returns the job's attempt, or NULL if it has none that is still going on. */
struct attempt *attempt_of(const struct attempts *attempts, int64_t job);
/* Returns how many of the array's tasks are running or suspended. */
int64_t attempts_in_array(const struct attempts *attempts, int64_t array_id);
