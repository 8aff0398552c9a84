/* The unit with which a user's systemd starts their own queue at boot. */
#pragma once

#include "queue/client/client.h"

/* Installs and enables the unit for the client's queue, and turns on lingering. If lingering is
 * denied, the unit stays, and the error says whom to ask. */
bool user_unit_enable(const struct client *client, struct error *err);
/* Removes the unit, if there is one. It leaves the daemon and lingering as they are. */
bool user_unit_disable(const struct client *client, struct error *err);
