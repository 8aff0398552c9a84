/* Keeps the text of a shell command out of `ps`, which shows every process's arguments to all
 * users. A line such as `TOKEN=secret python x.py` would be an argument of its shell. */
#pragma once

#include "base/text.h"

/* If `argv` is how gpulot runs a line of `submit --from` or a hook, moves the line into `env`,
 * which only the job's user can read. The shell removes it from there before it runs the line. A
 * line that is just a program and its arguments stays, since `ps` shows those anyway. */
void shell_line_hide(struct strings *argv, struct strings *env);
