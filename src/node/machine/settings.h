/* Settings come from /etc/gpulot.conf, ~/.config/gpulot.conf, and variables such as GPULOT_CPUS for
 * the key "cpus". Later sources override earlier ones, and every setting is optional. */
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "core/job/idle.h"

struct user_value {
    int64_t uid, value;
};

struct user_values {
    LIST(struct user_value);
};
DEFINE_LIST_FREE(user_values);

/* Written "4" or "4, alice:8". A value of 0 is no limit. */
struct user_limit {
    int64_t usual;
    struct user_values exceptions; /* filled in only when running as root */
};

int64_t user_limit_of(const struct user_limit *limit, int64_t uid);

/* For the system daemon. Everyone else has them from limits.h. */
struct user_limits {
    struct user_limit max_gpus, max_running, max_queued, max_cpus;
    struct user_limit max_mem, max_time; /* in MiB and in seconds */
};

struct settings {
    char *device_dir;
    char *system_dir;       /* root's directory, for state that applies to all users */
    char *admin_system_dir; /* the same, going by /etc/gpulot.conf alone */
    char *use_gpus;         /* indexes or UUIDs; NULL for all that drive no display */
    char *gpu_types;        /* see gpu_types.h; or NULL */
    int64_t cpus;
    int64_t mem_mib;
    int64_t default_gpu_mem_mib;                   /* 0 for whole cards, or AUTO_MIB */
    int64_t default_time_seconds, default_mem_mib; /* 0 for none */
    int64_t shard_mib;                             /* 0 for the default */
    int64_t max_per_gpu;                           /* 0 for no limit */
    struct idle_policy default_idle;
    int64_t kill_grace_seconds;
    int64_t keep_history_seconds; /* 0 for ever */
    struct user_limits limits;
    char *outside_hook; /* a program, or NULL */
    bool gpulot_only;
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
