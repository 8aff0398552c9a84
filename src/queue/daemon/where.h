/* Finds jobs by their parameters. */
#pragma once

#include "queue/store/jobs.h"

/* Answers ASK_WHERE. Of the jobs that ASK_FIND would find, it keeps those that have, for each name
 * in `where`, one of the values given for it. Only root can match another user's jobs. */
bool answer_where(struct store *store, const struct question *question, struct answer *answer,
                  struct error *err);
