/* The note about jobs that were done just before a power cut: see queue/daemon/power_cut.h. */
#pragma once

#include "queue/client/client.h"

/* Prints the note if any of these jobs is such a job. */
void power_cut_say(struct client *client, const struct id_ranges *ids);
/* The same for all of the user's jobs, for a week after the last of those ended. */
void power_cut_say_recent(struct client *client);
