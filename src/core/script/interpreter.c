/* The #! line. Reading it here lets a spooled script run from a file system mounted noexec. */

#include "base/env.h"
#include "base/file.h"
#include "core/script/script.h"

void sbatch_interpreter(const struct buffer *script, struct strings *argv)
{
    const char *start = or_empty(text_after(or_empty(script->data), "#!"));
    AUTO_FREE char *raw = text_slice(start, strcspn(start, "\n"));
    AUTO_FREE char *line = text_trimmed(raw);
    size_t length = strcspn(line, " \t");
    strings_take(argv, length ? text_slice(line, length) : text_copy("/bin/sh"));
    if (line[length])
        strings_take(argv, text_trimmed(line + length));
}

static bool starts_login_shell(const struct buffer *script)
{
    AUTO(strings) argv = {0};
    AUTO(strings) words = {0};
    sbatch_interpreter(script, &argv);
    FOR_EACH(argument, &argv)
        strings_split(&words, *argument, " \t");
    for (char **word = words.items; word && *word; word++)
        if (text_equal(*word, "--login") ||
            (**word == '-' && (*word)[1] != '-' && strchr(*word, 'l')))
            return true;
    return false;
}

void sbatch_offer_commands(const struct buffer *script, const char *directory, struct strings *env)
{
    if (env_get(env, "PATH"))
        env_prepend(env, "PATH", directory);
    if (!starts_login_shell(script))
        return;
    /* Under `#!/bin/bash -l`, Debian's /etc/profile replaces PATH. Exported functions outlive it.
     */
    AUTO(strings) names = {0};
    list_directory(directory, &names);
    FOR_EACH(name, &names) {
        AUTO_FREE char *path = path_join(directory, *name);
        AUTO_FREE char *word = text_shell_word(path);
        AUTO_FREE char *variable = text_format("BASH_FUNC_%s%%%%", *name);
        env_setf(env, variable, "() { %s \"$@\"; }", word);
    }
}
