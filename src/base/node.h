/* Device nodes, whose driver may be missing, slow or hung. */
#pragma once

#include <stdbool.h>

/* Opens it for reading and writing. NVIDIA's driver, from 550 on, then starts the card in the
 * background, and locks work at once. Returns -1, with errno, on failure. */
int node_open(const char *path);
/* Whether this errno from open() means that there is no such node, or no driver behind it. */
bool node_error_is_missing(int number);
/* Tries to open the node, so it is not for a card's, which that would wake. */
bool node_is_missing(const char *path);
/* Whether it is a character device whose major number no driver has. Does not open it. */
bool node_lacks_driver(const char *path);

/* Closes `fd`, and has a child process do the waiting: the last close of a card's node shuts the
 * card down, and on a sick card any close can hang. The caller must reap children that it does not
 * know. */
void node_close_in_child(int fd);

/* The path of a file of this name in the /var/tmp that goes with the directory of nodes, so that
 * two sets of devices have two sets of files. */
char *node_shared_file(const char *directory, const char *name);
