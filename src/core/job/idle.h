/* Jobs that hold a GPU without using it: what is to be done about that, and what has happened. */
#pragma once

#include "core/job/suspension.h"

/* The numbers are in the store. */
enum idle_action {
    IDLE_ACTION_UNSET = 0,
    IDLE_WARN = 1,
    IDLE_PARK = 2,
    IDLE_END = 3,
};

#define IDLE_NEVER (-1)

/* --idle and --on-idle. A member that is 0 has not been given. */
struct idle_policy {
    int64_t seconds; /* IDLE_NEVER turns the policy off */
    int64_t action;
};

extern const struct field idle_policy_fields[];

/* These two read the value of --idle and of --on-idle into `policy`. */
bool idle_policy_read_time(struct idle_policy *policy, const char *text, struct error *err);
bool idle_policy_read_action(struct idle_policy *policy, const char *text, struct error *err);
/* Returns `policy`, with what it does not give taken from `defaults`. */
struct idle_policy idle_policy_or(struct idle_policy policy, struct idle_policy defaults);
/* Returns what a keeper enforces: all zeros for nothing, and otherwise both members. A time alone
 * means a warning, and an action alone means half an hour. */
struct idle_policy idle_policy_in_force(struct idle_policy policy);
/* "warn", "park" or "end"; NULL for any other number. */
const char *idle_action_name(int64_t action);

/* As the keeper records it. No member goes back to zero: see suspension.h. A stretch of idleness
 * is recorded, from its beginning, once it has lasted a minute or as long as --idle. */
struct idleness {
    struct idle_policy policy;
    int64_t stretches, stretches_over;
    int64_t since_ms, earlier_ms; /* when the last stretch began, and how long the others took */
    struct suspension parking;
    int64_t parks; /* how many times it has given its GPUs back */
    int64_t wakes; /* after how many of those it has asked for them again */
    int64_t ended_job;
};

extern const struct field idleness_fields[];

/* These are as of `now_ms`, which is since 1970. Time spent parked is in neither. */
int64_t idleness_current_ms(const struct idleness *idleness, int64_t now_ms);
int64_t idleness_total_ms(const struct idleness *idleness, int64_t now_ms);
/* Such as "idle for 12m30s", for a job that is running. NULL if it is neither idle nor parked. */
char *idleness_describe(const struct idleness *idleness, int64_t now_ms);
