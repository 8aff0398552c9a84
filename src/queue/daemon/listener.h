/* How a daemon comes to be the only one, and how clients and signals reach it. */
#pragma once

#include "base/error.h"

struct doors {
    int office; /* the local directory, locked */
    int listener, signals;
    const char *public;  /* the directory of the socket */
    int removals;        /* readable once a file has left that or the store's; -1 without inotify */
    int64_t look_due_ms; /* for what has gone; INT64_MAX while nothing has */
};

/* Fails with no message if another daemon is serving. One that is coming or going is waited for. */
bool doors_take_office(struct doors *doors, const char *local, const char *public,
                       struct error *err);
bool doors_open(struct doors *doors, const char *public, struct error *err);
void doors_watch_removals(struct doors *doors, const char *state);
/* The look is a little later, so as not to put a file in the way of an `rm -r`. */
void doors_hear_removals(struct doors *doors);
/* If a look is due, makes a socket that has been removed again: nobody could reach us, or take our
 * place. The next is due soon if `again`, or if removals cannot be heard. */
void doors_look_around(struct doors *doors, bool again);
void doors_free(struct doors *doors);
