#include "core/job/name.h"

#include "base/file.h"

#define BLANKS " \t\r\n"
#define OPERATORS ";|&<>()"

enum {
    LONGEST_PROGRAM_NAME = 200,
    DEEPEST_NESTING = 32,
};

/* The character that ends the quotation or substitution that begins at `at`, or 0 if none begins.
 * `inside` is the one that ends the innermost that is open. */
static char closer_of(const char *word, const char *at, char inside)
{
    bool after_dollar = at > word && at[-1] == '$';
    if (*at == '`' || *at == '"' || (*at == '\'' && inside != '"'))
        return *at;
    if (*at == '(' && (after_dollar || inside == ')' || (!inside && at > word && at[-1] == '=')))
        return ')';
    return *at == '{' && after_dollar ? '}' : 0;
}

/* Where the shell word that starts at `word` ends. NULL if that is not certain. */
static const char *end_of_word(const char *word)
{
    char open[DEEPEST_NESTING + 1] = "";
    size_t depth = 0;
    const char *at = word;
    for (; *at; at++) {
        char closer = 0;
        if (depth && *at == open[depth])
            depth--;
        else if (*at == '\\' && at[1] && open[depth] != '\'')
            at++;
        else if (open[depth] == '\'')
            continue;
        else if (depth == DEEPEST_NESTING || (open[depth] == ')' && text_after(at, "case ")) ||
                 text_after(at, "$'"))
            return NULL; /* `case` has unmatched parentheses, and shells differ on $'...' */
        else if ((closer = closer_of(word, at, open[depth])))
            open[++depth] = closer;
        else if (!depth && strchr(BLANKS OPERATORS, *at))
            break;
    }
    return depth ? NULL : at;
}

static bool is_assignment(const char *word)
{
    return word[strcspn(word, "=/" BLANKS)] == '=';
}

/* NULL if the word is computed, or is more than a program's path. */
static char *program_name(const char *word)
{
    AUTO(buffer) name = {0};
    for (const char *at = path_base(word); *at && name.size < LONGEST_PROGRAM_NAME; at++)
        if (*at != '"' && *at != '\'')
            buffer_add(&name, at, 1);
    bool is_plain = name.size && !strpbrk(name.data, "={}") && !strpbrk(word, "`(" BLANKS);
    return is_plain ? buffer_take(&name) : NULL;
}

char *job_name_of_line(const char *line)
{
    for (const char *at = line, *end;; at = end) {
        size_t gap = strspn(at, BLANKS OPERATORS "{!");
        bool is_redirection = memchr(at, '<', gap) || memchr(at, '>', gap);
        at += gap;
        if (!*at || *at == '#' || !(end = end_of_word(at)))
            return text_copy("sh");
        AUTO_FREE char *word = text_slice(at, (size_t)(end - at));
        bool is_descriptor = (*end == '<' || *end == '>') && !word[strspn(word, "0123456789")];
        if (is_redirection || is_descriptor || is_assignment(word))
            continue;
        char *name = program_name(word);
        return name ? name : text_copy("sh");
    }
}

char *job_name_of_argv(char *const *argv)
{
    for (; argv && *argv; argv++) {
        if (!strpbrk(*argv, "=" BLANKS) || file_exists(*argv))
            return text_copy(path_base(*argv));
        /* The value of an assignment that is a word of its own may have blanks in it. */
        if (!is_assignment(*argv))
            return job_name_of_line(*argv);
    }
    return text_copy("job");
}
