/* Finds at submit a call of srun that is sure to fail, perhaps after hours in the queue. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* Fails if a shell script has a line that starts with srun, runs whatever else happens, and has an
 * option that srun refuses. Where the shell's syntax leaves any doubt, the script passes. */
bool srun_lines_check(const char *path, const struct buffer *script, struct error *err);
