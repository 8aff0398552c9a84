/* The store's files. SQLite takes a missing or empty file for a new store, and stops reading a
 * write-ahead log at the first damage, so it would forget jobs in silence. A small file beside the
 * store therefore counts its commits. It is never synced, so it can be behind but never ahead. */
#pragma once

#include "queue/store/store.h"

/* Opens the store in the directory `state`, or makes the first. Refuses one that has lost any of
 * its commits, and leaves its files as they are. */
bool store_open_checked(struct store *store, const char *state, struct error *err);
/* Saves a copy of a store whose file has been removed. The next store_open_checked() reports it. */
void store_save_copy(struct store *store);
