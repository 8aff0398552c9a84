/* Changes jobs that are waiting or running, for `gpulot update`, `top` and Slurm's commands. */
#pragma once

#include "queue/client/client.h"

/* Adds one option of `gpulot update` to a zeroed or partly filled `update`: any option of a job
 * (core/job/options.h) but "array", or "first", "at-once", "begin", "on-end", "waiting",
 * "no-after", "no-mps" or "no-preemptible". The value of "time" may begin with + or -. `value` is
 * NULL for a switch. Fails on a bad value. */
bool update_add_option(struct job_update *update, const char *name, const char *value,
                       struct error *err);

/* Applies `question->update` to the jobs that the question selects; it sets the verb itself.
 * Returns once running jobs have their new time and lot, with the changed jobs in `answer->ids`.
 * A refused update changes nothing, unless the error says that it does. */
bool client_update(struct client *client, struct question *question, struct answer *answer,
                   struct error *err);
