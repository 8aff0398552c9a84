/* Settings come from /etc/gpulot.conf, ~/.config/gpulot.conf, and variables such as GPULOT_CPUS for
 * the key "cpus". Later sources override earlier ones, and every setting is optional. */
#pragma once

#include "base/error.h"
#include "base/text.h"

struct user_value {
    int64_t uid, value;
};

/* Written "4" or "4, alice:8". A value of 0 is no limit. */
struct user_limit {
    int64_t usual;
    LIST(struct user_value); /* the exceptions; filled in only when running as root */
};

int64_t user_limit_of(const struct user_limit *limit, int64_t uid);

struct settings {
    char *device_dir;
    char *system_dir; /* root's directory, for state that applies to all users */
    char *use_gpus;   /* indexes or UUIDs; NULL for all that drive no display */
    int64_t cpus;
    int64_t mem_mib;
    int64_t default_gpu_mem_mib; /* 0 for whole cards, or AUTO_MIB */
    int64_t shard_mib;           /* 0 for the default */
    int64_t max_per_gpu;         /* 0 for no limit */
    int64_t kill_grace_seconds;
    int64_t keep_history_seconds; /* 0 for ever */
    struct user_limit max_gpus, max_running, max_queued;
    bool ignore_scheduler;
    char *file_error; /* the first mistake in a settings file, with its place; or NULL */
};

/* Sets the defaults and applies each source. An error names the line or the variable. */
bool settings_load(struct settings *settings, const struct strings *env, struct error *err);
/* The same, but a mistake in a file only sets `file_error`, and the other lines still apply. The
 * result is good enough to find the queue. Nothing may be started or deleted by it. */
bool settings_load_leniently(struct settings *settings, const struct strings *env,
                             struct error *err);
/* Fails with `file_error`, if there is one. */
bool settings_check(const struct settings *settings, struct error *err);
void settings_free(struct settings *settings);
