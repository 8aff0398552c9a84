/* The daemon: one thread that owns the store, plans, and starts keepers.
 *
 * Each turn of its loop changes the store, commits, and only then acts: it starts the keepers,
 * sends the signals and the answers, and removes the records. So it can be killed at any moment. */
#pragma once

#include "base/error.h"

/* Serves until it is stopped or has been idle for a while, or returns at once if another daemon
 * is serving. Closes `*ready` when it is listening. `logout_warning` is for submits, or NULL. */
bool daemon_serve(int *ready, const char *logout_warning, struct error *err);
/* As root, serves all users from the directory system_dir until it is stopped. */
bool daemon_serve_system(struct error *err);
