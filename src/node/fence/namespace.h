/* Hides device nodes by mounting /dev/null over them. fence_enter() checks the effect. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* Moves this process into a mount namespace of its own, in which the nodes are covered. */
bool hide_by_namespace(const struct strings *nodes, struct error *err);
