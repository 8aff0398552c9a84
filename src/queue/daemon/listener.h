/* The lock that allows only one daemon, and the descriptors by which clients and signals reach it.
 */
#pragma once

#include "base/error.h"

struct listener {
    int home_lock_fd; /* the local directory, locked */
    int socket_fd, signals;
    const char *public; /* the directory of the socket */
    int removals; /* readable when a file is removed from that directory or the store's; or -1 */
    int64_t check_due_ms; /* when to check for removed files; INT64_MAX if there is no need */
};

/* Takes the lock. Returns false with no message if another daemon is serving. Waits for one that is
 * starting or stopping. */
bool listener_lock_home(struct listener *listener, const char *local, const char *public,
                        struct error *err);
/* Creates the socket in `public`, and blocks the signals that it reads from `signals`. */
bool listener_open(struct listener *listener, const char *public, struct error *err);
/* Watches the socket's directory and `state` for removed files, where inotify is available. */
void listener_watch_removals(struct listener *listener, const char *state);
/* Reads `removals`, and sets a check for a little later, so as not to create a file in the way of
 * an `rm -r`. */
void listener_read_removals(struct listener *listener);
/* If a check is due and the socket has been removed, creates it again: otherwise no client could
 * reach us, and no other daemon could take over. Another check follows soon if `again`, or without
 * inotify. */
void listener_check_files(struct listener *listener, bool again);
void listener_free(struct listener *listener);
