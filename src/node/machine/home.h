/* Where a user's queue lives. Home directories are often on NFS and shared by many nodes, so each
 * host, and each allocation on it, has its own store, and whatever needs locks, a socket or a
 * shared mapping is on a local disk. host_directory.h tells the hosts apart. */
#pragma once

#include "base/error.h"
#include "base/text.h"

struct home {
    char *state; /* holds the store and the logs; created by the daemon */
    char *local; /* private to the user */
    char *boot;  /* see boot_id() */
};

/* Works out the directories, and creates the local one. `allocation` is its name, or NULL. A
 * relative GPULOT_HOME in `env` is made absolute. */
bool home_open(struct home *home, struct strings *env, const char *allocation, struct error *err);
void home_free(struct home *home);

/* A path in the local directory for a file that is valid only until the next boot. */
char *home_scratch_path(const struct home *home, const char *name);
char *home_sampler_path(const struct home *home, const char *device_dir);
/* The parent of `state`, found from `env` alone, for a process that has since changed directory.
 * Unlike home_open(), it creates nothing. */
char *home_top(const struct strings *env);
