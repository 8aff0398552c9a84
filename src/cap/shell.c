/* system() and popen(), which take no environment and start their shell behind the exec hooks.
 * Changing `environ` around the call would race with other threads. So where the environment needs
 * changes, the C library's shell makes them and then execs a second one for the user's command. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cap/child.h"
#include "cap/libc.h"

struct shell_call {
    struct child child;
    const char *command;
    const char *mode; /* NULL for system() */
    FILE **stream;
};

static int call_next(const struct shell_call *call, const char *command)
{
    if (!call->mode)
        return NEXT(system)(command);
    *call->stream = NEXT(popen)(command, call->mode);
    return 0;
}

/* A byte takes at most four once it is quoted. Returns the new end. */
static char *put_quoted(char *end, const char *text)
{
    *end++ = '\'';
    for (; *text; text++)
        end = *text == '\'' ? stpcpy(end, "'\\''") : mempcpy(end, text, 1);
    return stpcpy(end, "'");
}

#define SECOND_SHELL "exec /bin/sh -c "
#define SHELL_NAME " sh"

static int call_next_with_changes(const struct child *child, const struct env_changes *changes,
                                  void *scratch)
{
    const struct shell_call *call = (const struct shell_call *)child;
    char *end = scratch;
    for (const char *change = NULL; (change = env_changes_next(changes, change));) {
        end = stpcpy(end, strchr(change, '=') ? "export " : "unset ");
        end = stpcpy(put_quoted(end, change), "; ");
    }
    stpcpy(put_quoted(stpcpy(end, SECOND_SHELL), call->command), SHELL_NAME);
    return call_next(call, scratch);
}

static int start(const struct child *child, const struct env_changes *changes)
{
    const struct shell_call *call = (const struct shell_call *)child;
    if (!changes->size || !call->command)
        return call_next(call, call->command);
    size_t size = sizeof SECOND_SHELL "''" SHELL_NAME + 4 * strlen(call->command);
    for (const char *change = NULL; (change = env_changes_next(changes, change));)
        size += strlen("export ''; ") + 4 * strlen(change);
    return with_scratch(size, call_next_with_changes, child, changes);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

EXPORTED int system(const char *command)
{
    return child_start(&(struct shell_call){{NULL, environ, start}, command}.child);
}

EXPORTED FILE *popen(const char *command, const char *mode)
{
    FILE *stream = NULL;
    child_start(&(struct shell_call){{NULL, environ, start}, command, mode, &stream}.child);
    return stream;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
