/* Tells the daemon which shell or script a command belongs to, so that each `wait` can answer for
 * the jobs of its own script: see queue/daemon/wait_scope.h. */
#pragma once

#include "queue/protocol/protocol.h"

/* Sets the question's `shells` to this process and its ancestors in the same session, nearest
 * first. The ancestors are needed because `$(...)`, pipes and loops run commands in subshells. */
void shells_identify(struct question *question);
