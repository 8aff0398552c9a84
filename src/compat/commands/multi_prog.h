/* Parses the file of `srun --multi-prog`, in which each line has ranks and then their command. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* Appends the task's command to `argv`, replacing %t with its rank and %o with its position among
 * the line's ranks. Fails if no line covers the task. */
bool multi_prog_command(const char *text, int64_t task, struct strings *argv, struct error *err);
