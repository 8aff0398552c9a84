/* The kernel's ways to hide a node. fence_enter() checks their effect. */
#pragma once

#include "node/fence/fence.h"

bool hide_by_namespace(const struct strings *nodes, struct error *err);

bool ruleset_make(struct ruleset *ruleset, const struct strings *nodes, struct error *err);
/* Whether making it again would give the same. */
bool ruleset_is_current(const struct ruleset *ruleset);
void ruleset_free(struct ruleset *ruleset);
bool hide_by_landlock(const struct ruleset *ruleset, struct error *err);
