/* The simulated control daemon. It also tracks the server's clients and writes the server's log;
 * the server itself is a process that only holds a context. */
#pragma once

#include <stdbool.h>

/* Serves the pipe directory `pipes` until told to quit. Returns the exit status. */
int daemon_serve(const char *pipes, bool detach);
/* Whether the machine has this fault. */
bool has_fault(const char *name);
