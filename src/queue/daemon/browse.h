/* Finds the jobs on either side of one, for a list that scrolls. The cost depends only on how many
 * are shown. */
#pragma once

#include "queue/store/jobs.h"

/* Answers ASK_BROWSE with the ids of up to `most` jobs on each side of `after_id`. */
bool answer_browse(struct store *store, const struct question *question, struct answer *answer,
                   struct error *err);
