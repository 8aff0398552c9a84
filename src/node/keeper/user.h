/* A keeper of the system daemon starts as root, and becomes the job's user before it touches any of
 * that user's files. Root stays its saved uid only until the job has started: the job's first
 * process becomes root again for a moment, to join its cgroups and enter the fence. */
#pragma once

#include "node/keeper/running_job.h"

/* Takes the uid and the groups of the job's user. */
bool user_take_ids(const struct launch *launch, struct error *err);
/* Does that, and points the launch at that user's own directories. */
bool user_become(struct keeper *keeper, struct error *err);
/* Closes what user_become() opened for user_join_job(). */
void user_close_cgroups(struct keeper *keeper);

/* The next three do nothing unless the system daemon made the launch. */

/* In the job's first process: acts as root again, and joins the job's cgroups. */
bool user_borrow_root(const struct launch *launch, struct error *err);
/* Drops root for good. Exits if it cannot. */
void user_give_up_root(const struct launch *launch);
/* In a later child of the keeper, which has no root left: joins the job's cgroups, closes all that
 * root had opened, and becomes like any process of the user. `kept_fd` stays open. */
bool user_join_job(const struct keeper *keeper, int kept_fd, struct error *err);
