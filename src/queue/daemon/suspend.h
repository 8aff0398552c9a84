/* Suspending and resuming, as the daemon sees them. It bids and the keeper does; both write only to
 * the attempt's record, from which all of this can be had again. The store's `suspended` follows.
 */
#pragma once

#include "queue/daemon/internal.h"

/* Call the first for a new attempt, and the second for one that is adopted. */
void pause_init(struct daemon *daemon, struct attempt *attempt, const struct launch *launch);
/* False, with errno, if a shortage kept it from reading the record. */
bool pause_recover(struct daemon *daemon, struct attempt *attempt);
/* Takes in what keepers have done. Returns when to do so again. */
int64_t pauses_check(struct daemon *daemon);

/* Completes `bidding` with its number and the host's limits. */
bool pause_bid(struct daemon *daemon, struct attempt *attempt,
               struct suspend_request *suspend_request, struct error *err);

/* Whether its keeper has an order to deal with, or the sample is from before it did. */
static inline bool pause_is_changing(const struct pause *pause)
{
    return pause->number != pause->obeyed || pause->left_us;
}

/* Whether it is suspended and waits for nothing but room. */
static inline bool pause_wants_room(const struct attempt *attempt)
{
    const struct pause *pause = &attempt->pause;
    return attempt->phase != CONCLUDED && pause->phase == SUSPENSION_AWAY &&
           pause->wish != WISH_SUSPEND && !pause_is_changing(pause);
}

/* What it needs in order to come back. */
struct demand pause_demand(const struct daemon *daemon, const struct attempt *attempt);
/* Fills in what a view says of this. Its outcome is the record's. */
void pause_describe(const struct daemon *daemon, const struct attempt *attempt,
                    struct job_view *view);

/* For ASK_SUSPEND and ASK_RESUME. */
bool pause_applies(const struct daemon *daemon, enum verb verb, const struct job *job);
bool pause_change(struct daemon *daemon, enum verb verb, const struct job *job, struct error *err);
