/* The card nodes that a simulated driver library keeps open, as the real one does. An open node
 * blocks the card's reset, so tests look for these descriptors in /proc. */
#pragma once

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "sim/hardware.h"

/* Each library has one static variable of this type. */
struct held_nodes {
    _Atomic bool is_held[MOST_CARDS]; /* by the index of the card */
    int fds[MOST_CARDS];
};

/* Opens the node of the card, or of the card that an instance is on, unless it is open already. */
static inline void held_nodes_add(struct held_nodes *held, const struct card *card)
{
    Dl_info library; /* which is TREE/lib/NAME */
    if (atomic_exchange(&held->is_held[card->parent], true))
        return;
    const char *slash = dladdr(held, &library) ? strrchr(library.dli_fname, '/') : NULL;
    char node[PATH_MAX] = "";
    if (slash)
        snprintf(node, sizeof node, "%.*s/../dev/nvidia%d", (int)(slash - library.dli_fname),
                 library.dli_fname, card->minor);
    held->fds[card->parent] = open(node, O_RDWR | O_CLOEXEC);
}

static inline void held_nodes_close(struct held_nodes *held)
{
    for (int i = 0; i < MOST_CARDS; i++)
        if (atomic_exchange(&held->is_held[i], false) && held->fds[i] >= 0)
            close(held->fds[i]);
}
