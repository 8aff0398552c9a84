/* Commands for a container that exists already. If the job did not make it, its GPUs and mounts can
 * no longer be changed, and the job is told so. What it runs there still counts in the job's lot.
 */
#pragma once

#include "node/container/runtime.h"

/* Call these before the runtime starts the container with that name or id, or runs a command in it.
 * A container that was not running is stopped when the job ends. One that does not exist is left
 * for the runtime to complain of. */
bool existing_before_start(const struct runtime *runtime, const char *name, struct error *err);
void existing_before_exec(const struct runtime *runtime, const char *name);
