/* A queue played through the planner in simulated time, pass by pass as the daemon would. It gives
 * the estimates of when jobs start, and the replay in bench/. */
#pragma once

#include "core/plan/plan.h"

/* Jobs that ask for the same thing, but for their time limits. */
struct rehearsed_lane {
    int64_t id; /* the caller's */
    struct demand demand;
    int64_t at_once; /* how many of them may run; 0 for all */
};

struct rehearsed_job {
    int64_t id; /* the caller's */
    size_t lane;
    int64_t lasts_ms;   /* as in a demand */
    int64_t runs_ms;    /* what it will really take; 0 for all of that, or for ever */
    int64_t arrives_ms; /* no earlier than for the job before it */
    /* The result: */
    int64_t starts_ms; /* END_OF_TIME if the rehearsal did not get to it */
    card_set cards;
};

/* A running job, as it counts against its lane's `at_once`. */
struct occupant {
    size_t lane;
    int64_t ends_ms;
    const struct rehearsed_job *job; /* NULL if it was running from the beginning */
};

struct rehearsal {
    struct {
        LIST(struct rehearsed_lane);
    } lanes;
    struct {
        LIST(struct rehearsed_job);
    } jobs; /* in the order of their turns */
    struct {
        LIST(struct occupant);
    } running;
    size_t most_stalled; /* a pass ends when so many lanes wait: 1 is first come, first served */
    int64_t offers_left; /* to the planner; it stops when they run out */
};

/* Uses `room` up. It must have a timeline, on which the claims that are in it end. */
void rehearse(struct rehearsal *rehearsal, struct room *room);
void rehearsal_free(struct rehearsal *rehearsal);
