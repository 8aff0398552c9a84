/* What follows an attempt at a job. The queue, `gpulot run` and `gpulot slurm pack` all ask this
 * one rule, so it is the only place that can decide to start a job a second time. */
#pragma once

#include "core/job/outcome.h"

/* Who asked for the attempt to end. The numbers are in the store. */
enum ender {
    NO_ENDER = 0,
    ENDED_BY_USER = 1,
    ENDED_BY_DEPENDENCY = 2,
    ENDED_TO_REQUEUE = 3 /* `scontrol requeue`, a lot that must move, or a pack's allocation */
};

/* The condition of the attempt's record. Only an intact one can prove that a job never began. */
enum record_condition {
    RECORD_INTACT,
    RECORD_BEFORE_REBOOT, /* its last writes may not have reached the disk */
    RECORD_REMOVED,
    RECORD_ON_OTHER_NODE, /* of a pack's allocation that has ended */
};

/* All that is known once the attempt's keeper has let go of it. */
struct attempt_facts {
    const struct outcome *outcome; /* as far as the keeper recorded it */
    enum record_condition record;
    bool keeper_failed; /* it crashed or gave up, and would probably do so again */
    bool met_shutdown;  /* it ended while the machine was shutting down */
    enum ender ender;
    int64_t retries_left;
    bool requeue, no_requeue; /* as in the job's spec */
};

enum attempt_next {
    ATTEMPT_DONE,        /* the job has finished, successfully or not */
    ATTEMPT_RETRY,       /* it runs again, and that uses one of its --retries */
    ATTEMPT_REQUEUE,     /* it runs again, and keeps its --retries */
    ATTEMPT_NEVER_BEGAN, /* it goes back to waiting, and this attempt does not count */
    ATTEMPT_LOST,        /* nobody knows how much of its work it did, and it does not run again */
};

struct attempt_decision {
    enum attempt_next next;
    enum job_state state; /* in which the attempt ended; JOB_PENDING if it never began */
    const char *reason;   /* a constant text in place of the outcome's, or NULL to keep that */
};

/* With `no_requeue`, the answer is never ATTEMPT_RETRY or ATTEMPT_REQUEUE. */
struct attempt_decision attempt_decide(const struct attempt_facts *facts);

/* Whether it is certain that none of the job's processes was started. */
bool attempt_never_began(const struct attempt_facts *facts);
/* Writes the decision's state and reason into the outcome. */
void attempt_apply(struct attempt_decision decision, struct outcome *outcome);
