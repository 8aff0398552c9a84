#include "node/keeper/shell_line.h"

#include "base/env.h"

/* The kernel has one limit for an argument and for a variable with its name, so the longest line
 * needs two variables. */
#define HEAD "GPULOT_LINE_HEAD"
#define TAIL "GPULOT_LINE_TAIL"

static bool runs_shell_line(const struct strings *argv)
{
    size_t count = argv->count;
    bool is_hook = count > 3 && text_equal(argv->items[0], "/usr/bin/env") &&
                   text_after(argv->items[1], "GPULOT_");
    return (count == 3 || is_hook) && text_equal(argv->items[count - 3], "/bin/sh") &&
           text_equal(argv->items[count - 2], "-c");
}

void shell_line_hide(struct strings *argv, struct strings *env)
{
    if (!runs_shell_line(argv))
        return;
    char **line = &argv->items[argv->count - 1];
    if (!strpbrk(*line, "=;|&<>(`#\n"))
        return;
    int half = (int)(strlen(*line) / 2);
    env_setf(env, HEAD, "%.*s", half, *line);
    env_set(env, TAIL, *line + half);
    text_replace(line, text_copy("eval \"unset " HEAD " " TAIL "; $" HEAD "$" TAIL "\""));
}
