/* The administrator's limits on each user.
 *
 * The system daemon publishes them in a file beside its socket, with the order of the users' fair
 * shares. Every process that claims reads that file, so `run`, `pick` and a user's own daemon obey
 * them without asking the daemon. They do not apply inside a job, which only divides what it has,
 * or inside a cluster's allocation. */
#pragma once

#include <unistd.h>

#include "node/machine/holdings.h"

/* The user whose job it is. Only root acts for others: anyone else's jobs have no `owner`. */
static inline int64_t uid_of_owner(int64_t owner)
{
    return geteuid() ? geteuid() : owner;
}

/* Reads the published limits, unless that was done within the last second. The functions below use
 * what it has read. */
void limits_refresh(struct machine *machine);
/* For the system daemon: publishes its limits, and `ranks`, if either has changed. */
bool limits_publish(struct machine *machine, const struct user_values *ranks, struct error *err);
void published_limits_free(struct published_limits *published);

/* They are all 0 where there is no system daemon. */
const struct user_limits *limits_in_force(const struct machine *machine);
/* How many users have had less of the machine than this one. */
int64_t limits_rank(const struct machine *machine, int64_t uid);
/* Whether there is a limit on what some user may hold at once. */
bool limits_bind(const struct machine *machine);
/* Reduces the first size of an automatic lot, if by itself it would exceed max_gpus. */
void limits_shrink_lot(const struct machine *machine, struct demand *demand);

/* Completes the caller's request with the defaults of the settings. Where there is a limit on time
 * or host memory, a request that gives none gets an amount within it. */
void limits_complete_request(const struct machine *machine, struct request *request);
/* The one check of a complete request against its user's limits. Fails if a job that asks for this
 * is not allowed even by itself. */
bool limits_check_request(const struct machine *machine, int64_t uid, const struct request *request,
                          struct error *err);
/* The name of the setting that keeps a user who has `held` from having `more` too, or NULL. */
const char *limits_exceeded(const struct machine *machine, int64_t uid, struct holding held,
                            struct holding more);
/* The same for `demand`, beside all that the ledgers now show for its user. */
const char *limits_reached(struct machine *machine, const struct demand *demand);
