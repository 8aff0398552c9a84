/* How a daemon comes to be the only one, and how clients and signals reach it. */
#pragma once

#include "base/error.h"

struct listener {
    int home_lock_fd; /* the local directory, locked */
    int socket_fd, signals;
    const char *public; /* the directory of the socket */
    int removals;       /* readable once a file has left that or the store's; -1 without inotify */
    int64_t check_due_ms; /* for what has gone; INT64_MAX while nothing has */
};

/* Fails with no message if another daemon is serving. One that is coming or going is waited for. */
bool listener_lock_home(struct listener *listener, const char *local, const char *public,
                        struct error *err);
bool listener_open(struct listener *listener, const char *public, struct error *err);
void listener_watch_removals(struct listener *listener, const char *state);
/* The look is a little later, so as not to put a file in the way of an `rm -r`. */
void listener_read_removals(struct listener *listener);
/* If a look is due, makes a socket that has been removed again: nobody could reach us, or take our
 * place. The next is due soon if `again`, or if removals cannot be heard. */
void listener_check_files(struct listener *listener, bool again);
void listener_free(struct listener *listener);
