/* The notes with which `queue`, `wait` and `report` mention GPUs that are out of service. */
#pragma once

#include "queue/client/client.h"

/* The notes that a command has printed so far. Initialise with zeros. */
struct outages {
    struct strings said;
};

/* Adds to `notes` one for each GPU, or the machine, that is drained or lost for this user and that
 * `outages` has not had yet. It does not wait for the driver unless something is out. */
void outages_find_new(struct outages *outages, struct client *client, struct strings *notes);
void outages_free(struct outages *outages);
/* Prints all the notes on standard error. */
void outages_say(struct client *client);
