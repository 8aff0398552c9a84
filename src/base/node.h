/* Device nodes, whose driver may be missing, slow or hung. */
#pragma once

#include <stdbool.h>

/* Opens a node for reading and writing, without blocking: recent drivers then start the card in
 * the background, and locks work at once. Returns -1, with errno, on failure. */
int node_open(const char *path);
/* Whether this errno from open() means that there is no such node, or no driver behind it. */
bool node_error_is_missing(int number);
/* Whether opening the node fails in that way. Do not use it on a card's node: opening one wakes
 * the card. */
bool node_is_missing(const char *path);
/* Whether it is a character device whose major number no driver has. Does not open it. */
bool node_lacks_driver(const char *path);

/* Closes `fd` without blocking, by leaving the last close to a child process. That close shuts the
 * card down, and on a faulty card it can hang. The caller must reap children that it does not
 * know. */
void node_close_in_child(int fd);

/* The path of a file that all users share, in the /var/tmp that belongs with this directory of
 * nodes. Two sets of devices thus have separate files. */
char *node_shared_file(const char *directory, const char *name);
