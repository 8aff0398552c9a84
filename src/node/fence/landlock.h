/* Hides device nodes with Landlock. fence_enter() checks the effect. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* Building the rules takes longer than running a small job, so they are cached. */
struct ruleset {
    struct strings directories; /* those whose entries the rules list; empty until built */
    int fd;
    int mounts; /* /proc/self/mounts, which poll() flags after any mount or unmount */
    int64_t made_ms;
};

/* Makes rules that allow every file but the nodes. */
bool ruleset_make(struct ruleset *ruleset, const struct strings *nodes, struct error *err);
/* Whether making it again would give the same rules. */
bool ruleset_is_current(const struct ruleset *ruleset);
void ruleset_free(struct ruleset *ruleset);
/* Applies the rules to this process and all that it starts. */
bool hide_by_landlock(const struct ruleset *ruleset, struct error *err);
