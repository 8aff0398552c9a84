#include "compat/sbatch/directives.h"

#include <inttypes.h>

#include "compat/sbatch/notes.h"
#include "compat/sbatch/settings.h"

#define BLANKS " \t\v\f\r"

/* Copies one word into `out`, by Slurm's rules rather than a shell's: a backslash escapes inside
 * either kind of quote but does not protect a space, and '#' starts a comment even in the middle of
 * a word. */
static bool take_word(const char **at, char *out, struct error *err)
{
    const char *in = *at + strspn(*at, BLANKS);
    char quote = 0;
    for (; *in && (quote || !strchr(BLANKS "#", *in)); in++) {
        if (*in == '\\') {
            if (in[1] && (quote || !strchr(BLANKS, in[1])))
                *out++ = *++in;
        } else if (quote ? *in == quote : *in == '"' || *in == '\'') {
            quote = (char)(quote ? 0 : *in);
        } else {
            *out++ = *in;
        }
    }
    *out = '\0';
    *at = in;
    return !quote || error_set(err, "a %c is never closed", quote);
}

static bool split_line(const char *start, size_t length, int64_t number, struct words *words,
                       struct error *err)
{
    if (length > LONGEST_DIRECTIVE_BYTES)
        return error_set(err, "the line exceeds the limit of %d KiB for a directive",
                         LONGEST_DIRECTIVE_BYTES >> 10);
    AUTO_FREE char *line = text_slice(start, length);
    AUTO_FREE char *word = allocate(length + 1, 1);
    for (const char *at = line; take_word(&at, word, err);) {
        if (!*word) /* even "" ends the line for Slurm */
            return true;
        strings_add(&words->text, word);
        *LIST_ADD(&words->lines) = number;
    }
    explain_typography(line + strspn(line, BLANKS), err);
    return false;
}

/* The list that this line's words belong to, or NULL. Moves `*line` past the marker. */
static struct words *words_for(const char **line, struct directives *directives)
{
    const char *rest;
    struct words *words = &directives->sbatch;
    if ((rest = text_after(*line, "#GPULOT")) && *rest != '_')
        words = &directives->gpulot;
    else if ((rest = text_after(*line, "#SLURM")) && rest[strspn(rest, BLANKS)] == '-')
        ; /* the marker's old spelling */
    else if (!(rest = text_after(*line, "#SBATCH")))
        return NULL;
    *line = rest;
    return words;
}

/* Directives below the first command are a common mistake, except inside a here-document. */
static void look_for_late_directive(const char *path, const char *body, int64_t number,
                                    struct sbatch_result *result)
{
    for (const char *line = body; *line; number++) {
        const char *end = strchrnul(line, '\n');
        if (memmem(line, (size_t)(end - line), "<<", 2))
            return;
        if (text_after(line, "#SBATCH ") || text_after(line, "#GPULOT ")) {
            note_remark(result, REMARK_LATE_DIRECTIVE,
                        "%s:%" PRId64 ": as in Slurm, directives after the first command are "
                        "comments; move this one up to make it count",
                        path, number);
            return;
        }
        line = end + (*end == '\n');
    }
}

bool directives_read(const char *path, const char *script, struct directives *directives,
                     struct sbatch_result *result, struct error *err)
{
    int64_t number = 1;
    for (const char *line = script; *line; number++) {
        const char *end = strchrnul(line, '\n'), *first = line + strspn(line, BLANKS);
        if (first < end && *first != '#') {
            look_for_late_directive(path, line, number, result);
            break;
        }
        if (!directives->other_scheduler_line &&
            (text_after(line, "#PBS ") || text_after(line, "#BSUB ")))
            directives->other_scheduler_line = number;
        struct words *words = words_for(&line, directives);
        if (words && !split_line(line, (size_t)(end - line), number, words, err))
            return error_context(err, "%s:%" PRId64, path, number);
        line = end + (*end == '\n');
    }
    return true;
}

void directives_free(struct directives *directives)
{
    strings_free(&directives->sbatch.text);
    strings_free(&directives->gpulot.text);
    free(directives->sbatch.lines.items);
    free(directives->gpulot.lines.items);
}
