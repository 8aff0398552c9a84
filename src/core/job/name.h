/* The name of a job that was given none. Other users see names, so it is only ever the name of a
 * program, and never a variable's value or an argument. The caller frees each result. */
#pragma once

#include "base/text.h"

/* "python" for the shell command `TOKEN="a b" bin/python x.py`. "sh" if no program is evident. */
char *job_name_of_line(const char *line);
/* The same for a command's words, up to a NULL; `argv` itself may be NULL. It allows for mistakes:
 * leading assignments, and a whole shell command in one word. "job" if there is no program. */
char *job_name_of_argv(char *const *argv);
