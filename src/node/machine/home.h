/* Where a user's queue lives. Home directories are often on NFS and shared by many nodes, so each
 * host, and each allocation on it, has its own store, and whatever needs locks, a socket or a
 * shared mapping is on a local disk. */
#pragma once

#include "base/error.h"
#include "base/text.h"

struct home {
    char *state; /* the store and the logs; only the daemon makes it */
    char *local; /* private to the user */
    char *boot;  /* see boot_id() */
};

/* `allocation` may be NULL. A relative GPULOT_HOME in `env` is made absolute. */
bool home_open(struct home *home, struct strings *env, const char *allocation, struct error *err);
void home_free(struct home *home);

/* A path in the local directory for something that is good only until the next boot. */
char *home_scratch_path(const struct home *home, const char *name);
char *home_sampler_path(const struct home *home, const char *device_dir);
/* The directory above `state`, for a process that has left its starter's working directory. Unlike
 * home_open(), it makes nothing. */
char *home_top(const struct strings *env);
