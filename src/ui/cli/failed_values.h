/* What `wait` says about the values of the jobs that failed. */
#pragma once

#include "queue/client/client.h"

/* Names the values that the jobs share, or else the values of the first few of them. Says nothing
 * of jobs that have none. */
bool say_failed_values(struct client *client, const struct id_ranges *failed, struct error *err);
