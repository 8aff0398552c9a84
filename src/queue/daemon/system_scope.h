/* The systemd scope for the system daemon's keepers and jobs, under cgroup v2. Its cgroup is
 * delegated, so the daemon may make others in it. They cannot be in the service's own cgroup:
 * systemd could not start the service again there while jobs run. */
#pragma once

#include "base/error.h"

struct system_scope {
    char *name;      /* without ".scope"; NULL if no scope is used */
    char *directory; /* of its cgroup */
    char *keepers;   /* the directory of the cgroup in it that is for all but jobs */
    int holder;      /* a socket to the process that keeps it from ending, if `name` is set */
};

/* Makes the scope, or joins it if an earlier daemon's jobs are still there. It may be called again
 * if the scope has gone. At boot, it waits for the file systems that are being mounted. */
bool system_scope_open(struct system_scope *scope, const char *name, struct error *err);
/* The scope then ends with its last job. */
void system_scope_free(struct system_scope *scope);
