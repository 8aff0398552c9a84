/* The planner's answers in words: refusals, reasons for waiting, and the forecast for a batch. */
#pragma once

#include "core/plan/plan.h"

/* Returns NO_OBSTACLE if `demand` could run on the empty machine. Otherwise `err` names the largest
 * request that could. */
enum obstacle plan_admit(const struct room *room, const struct demand *demand, struct error *err);

/* Returns why a job waits, such as "waiting for 2 GiB on one GPU". The caller frees it. */
char *plan_reason(enum obstacle obstacle, const struct demand *demand);

/* How many jobs of a batch run at once, if they have the machine to themselves. */
struct forecast {
    struct room room;
    struct room with_any_host; /* the same, but with CPUs and host memory to spare */
    int64_t jobs, at_once, at_once_with_any_host;
    enum obstacle limit;
    struct demand limited; /* the first job that did not fit */
    bool gpus_full;
    /* The caller may set these: the user's limit that the jobs reach, after how many of them. */
    const char *user_limit;
    int64_t within_user_limit;
};

/* Begins a forecast with no jobs, on `room` without its claims. */
void forecast_begin(struct forecast *forecast, const struct room *room);
/* Adds `count` jobs with this demand, of which `throttle` may run at once (0 for all). */
void forecast_add(struct forecast *forecast, const struct demand *demand, int64_t count,
                  int64_t throttle);
/* Returns text that the caller frees, such as
 * "28 at once, limited by CPUs (56 here, 2 a job); the GPUs have room for 30". */
char *forecast_describe(const struct forecast *forecast);
