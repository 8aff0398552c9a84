/* The logs of several jobs, with the job's id and values before each line. */
#pragma once

#include "queue/client/client.h"

/* Prints the logs one after another, or with `follow` as they grow, until all the jobs have
 * finished. A log that cannot be read is reported, and makes it fail once the rest are printed. */
bool print_labelled_logs(struct client *client, const struct id_ranges *ids, bool follow,
                         bool errors, struct error *err);
