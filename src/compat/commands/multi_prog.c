#include "compat/commands/multi_prog.h"

#include <inttypes.h>

#include "core/job/array.h"

static void split_command(const char *at, int64_t task, int64_t place, struct strings *argv)
{
    while (*(at += strspn(at, " \t"))) {
        struct buffer word = {0};
        for (bool quoted = false; *at && (quoted || !strchr(" \t", *at)); at++) {
            if (*at == '\'')
                quoted = !quoted;
            else if (!quoted && (text_after(at, "%t") || text_after(at, "%o")))
                buffer_printf(&word, "%" PRId64, *++at == 't' ? task : place);
            else if (!quoted && *at == '\\' && at[1])
                buffer_add(&word, ++at, 1);
            else
                buffer_add(&word, at, 1);
        }
        strings_take(argv, buffer_take(&word));
    }
}

bool multi_prog_command(const char *text, int64_t task, struct strings *argv, struct error *err)
{
    AUTO(strings) lines = {0};
    strings_split(&lines, text, "\n");
    FOR_EACH(line, &lines) {
        const char *start = *line + strspn(*line, " \t"), *command = start + strcspn(start, " \t");
        if (!*start || *start == '#')
            continue;
        AUTO_FREE char *ranks = text_slice(start, (size_t)(command - start));
        AUTO(array) listed = {0};
        int64_t place = text_equal(ranks, "*") ? task : -1;
        if (!command[strspn(command, " \t")] || (place < 0 && !array_parse(ranks, &listed, err)))
            return error_set(err, "'%s' is not ranks and a command, such as 0-3 ./worker %%t",
                             *line);
        FOR_EACH(rank, &listed)
            if (*rank == task)
                place = rank - listed.items;
        if (place >= 0) {
            split_command(command, task, place, argv);
            return true;
        }
    }
    return error_set(err, "no line gives a command to task %" PRId64, task);
}
