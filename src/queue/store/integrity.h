/* Detects a store that has lost data. SQLite treats a missing or empty file as a new database, and
 * ignores a write-ahead log from the first damaged page on, so jobs could vanish without an error.
 * A small file beside the store therefore counts the commits. It is written after each commit and
 * never synced, so it may be lower than the store's own count, but is higher only after a loss. */
#pragma once

#include "queue/store/store.h"

/* Opens the store in the directory `state`, creating or migrating it if need be. Fails, without
 * changing its files, if it has lost any commit. */
bool store_open_checked(struct store *store, const char *state, struct error *err);
/* Saves a copy of an open store whose file has been deleted. The next store_open_checked() fails
 * with a message that says how to use the copy. */
void store_save_copy(struct store *store);
