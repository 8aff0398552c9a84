/* Hides device nodes with Landlock. fence_enter() checks the effect. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* Landlock's rules take longer to make than a small job takes to run, so they are kept. */
struct ruleset {
    struct strings directories; /* whose entries they name; none until they are made */
    int fd;
    int mounts; /* polls as changed once anything has been mounted or unmounted */
    int64_t made_ms;
};

/* Makes rules that allow every file but the nodes. */
bool ruleset_make(struct ruleset *ruleset, const struct strings *nodes, struct error *err);
/* Whether making it again would give the same rules. */
bool ruleset_is_current(const struct ruleset *ruleset);
void ruleset_free(struct ruleset *ruleset);
/* Applies the rules to this process and all that it starts. */
bool hide_by_landlock(const struct ruleset *ruleset, struct error *err);
