/* Lets keepers and clients make sure that a daemon is running. `local` is the home's local
 * directory, on which a running daemon holds a lock. */
#pragma once

#include "base/error.h"

/* `daemon stop` leaves this file, and the next daemon removes it. */
#define STOPPED_FILE "stopped"

bool daemon_is_running(const char *local);
/* Creates STOPPED_FILE, after which restart_daemon() does nothing. */
bool forbid_restart(const char *local, struct error *err);
/* Starts a daemon, which exits again if another is already serving. */
void spawn_daemon(char *const *env);
/* Starts a daemon if none is running, unless the last was told to stop. */
void restart_daemon(const char *local, char *const *env);
/* Calls restart_daemon() if a queued job's keeper has died too, so that nobody watches its lot. */
void restart_daemon_for_orphans(const char *local, char *const *env);

/* A daemon started inside a job would be inside its fence and die with it, so a command there calls
 * this to ask its keeper for one. False if the keeper cannot be reached. */
bool want_daemon(const char *local);
/* In the keeper: starts a daemon if want_daemon() was called. Returns whether it was. */
bool start_wanted_daemon(const char *local, char *const *env);
