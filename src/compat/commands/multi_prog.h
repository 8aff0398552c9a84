/* The file behind `srun --multi-prog`: on each line some ranks, then the command for them. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* Adds the words of the task's command, with %t as its rank and %o as its place in the line's. */
bool multi_prog_command(const char *text, int64_t task, struct strings *argv, struct error *err);
