/* How keepers, which know nothing else of the daemon, see to it that there is one. `local` is
 * the home's local directory, on which a running daemon holds a lock. */
#pragma once

#include "base/error.h"

/* `daemon stop` leaves this file, and the next daemon removes it. */
#define STOPPED_FILE "stopped"

bool daemon_is_running(const char *local);
bool forbid_restart(const char *local, struct error *err);
/* Starts one, which leaves again if it finds another serving. */
void spawn_daemon(char *const *env);
/* Starts one if none is running, unless the last was told to stop. */
void restart_daemon(const char *local, char *const *env);
/* Does that if a job of the queue has lost its keeper too, and so holds its lot unwatched. */
void restart_daemon_for_orphans(const char *local, char *const *env);

/* A daemon started inside a job would be inside its fence and end with it. So the job asks... */
bool want_daemon(const char *local);
/* ...and its keeper starts one. */
bool start_wanted_daemon(const char *local, char *const *env);
