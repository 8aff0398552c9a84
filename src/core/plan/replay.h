/* Plays a queue through the scheduling pass in simulated time, with a pass whenever a job arrives
 * or ends. The estimates of when jobs start come from it, and so do the figures of bench/replay. */
#pragma once

#include "core/plan/pass.h"

/* Jobs that ask for the same thing, whatever their time limits. */
struct replay_lane {
    int64_t id; /* the caller's */
    struct demand demand;
    int64_t array, at_once; /* of an array with a % limit, which may have several lanes; or 0 */
};

struct replay_job {
    int64_t id;         /* the caller's */
    size_t lane;        /* an index into `lanes` */
    int64_t lasts_ms;   /* as in a demand */
    int64_t runs_ms;    /* how long it really runs; 0 for all of `lasts_ms`, or for ever */
    int64_t arrives_ms; /* no earlier than for the job before it */
    /* The result: */
    int64_t starts_ms; /* END_OF_TIME if the replay did not get to it */
    card_set cards;
};

struct replay_running {
    int64_t array; /* whose % limit it counts against, or 0 */
    int64_t ends_ms;
    const struct replay_job *job; /* NULL if it was running from the beginning */
};

struct replay {
    struct {
        LIST(struct replay_lane);
    } lanes;
    struct {
        LIST(struct replay_job);
    } jobs; /* in the order of their turns */
    struct {
        LIST(struct replay_running);
    } running;
    enum pass_policy policy;
    int64_t offers_left; /* bounds the work: each start and each reservation uses one */
};

/* Sets `starts_ms` and `cards` of each job. It changes `room`, which must have a timeline that
 * holds the ends of its claims. */
void replay_run(struct replay *replay, struct room *room);
void replay_free(struct replay *replay);
