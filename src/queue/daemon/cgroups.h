/* A cgroup for each job of the system daemon: it limits the job's host memory, weighs its claim to
 * the CPUs, and keeps track of its processes. Both versions of the kernel's interface work. */
#pragma once

#include "base/process.h"
#include "node/keeper/launch.h"
#include "queue/daemon/system_scope.h"

struct cgroups {
    struct strings prefixes; /* a path for each hierarchy, to which a job's name is appended */
    unsigned unsupported;    /* the kinds of limit that this kernel lacked from the start */
    struct system_scope scope;
    struct error problem; /* why there are none */
};

/* Finds where cgroups can be made, or sets `problem`. `key` keeps this daemon's apart from
 * another's. */
void cgroups_open(struct cgroups *cgroups, const char *key);
void cgroups_free(struct cgroups *cgroups);

/* Makes the job's cgroups and sets their limits. Fails if a limit that the kernel supported at
 * cgroups_open() cannot be set. Adds the directories that it made to `launch`, even then. */
bool cgroups_make(struct cgroups *cgroups, const char *name, struct launch *launch,
                  struct error *err);
/* Adds the processes that are in these cgroups to `members`. */
void cgroups_add_members(const struct strings *directories, struct processes *members);
void cgroups_remove(const struct strings *directories);
