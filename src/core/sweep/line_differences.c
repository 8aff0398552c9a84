#include "core/sweep/line_differences.h"

#include <ctype.h>

#define BLANKS " \t"

static const char *end_of_word(const char *at)
{
    for (char quote = 0; *at && (quote || !strchr(BLANKS, *at)); at++)
        if (*at == '\\' && at[1] && quote != '\'')
            at++;
        else if (quote ? *at == quote : *at == '"' || *at == '\'')
            quote = (char)(quote ? 0 : *at);
    return at;
}

static bool is_option(const char *word)
{
    return *word == '-' && !isdigit((unsigned char)word[1]) && word[1] != '.';
}

static void split_into_parts(const char *at, struct strings *parts)
{
    while (*(at += strspn(at, BLANKS))) {
        const char *end = end_of_word(at), *next = end + strspn(end, BLANKS);
        if (parts->count == MOST_COMPARED_PARTS - 1)
            end = strchr(at, '\0');
        else if (is_option(at) && !memchr(at, '=', (size_t)(end - at)) && !strchr(";&|<>", *next) &&
                 !is_option(next))
            end = end_of_word(next);
        strings_take(parts, text_slice(at, (size_t)(end - at)));
        at = end;
    }
}

void line_survey_add(struct line_survey *survey, const char *line)
{
    AUTO(strings) parts = {0};
    split_into_parts(line, survey->lines ? &parts : &survey->parts);
    if (!survey->lines++)
        return;
    survey->counts_differ |= parts.count != survey->parts.count;
    for (size_t i = 0; i < survey->parts.count; i++) {
        if (i < parts.count && text_equal(parts.items[i], survey->parts.items[i]))
            continue;
        survey->differs_here[i] = true;
        survey->is_missing[i] =
            survey->is_missing[i] || !strings_contain(&parts, survey->parts.items[i]);
    }
}

static bool is_in_every_line(const struct line_survey *survey, const char *part)
{
    for (size_t i = 0; i < survey->parts.count; i++)
        if (!survey->is_missing[i] && text_equal(part, survey->parts.items[i]))
            return true;
    return false;
}

void line_survey_describe(const struct line_survey *survey, const char *line,
                          struct job_values *values)
{
    AUTO(strings) parts = {0};
    split_into_parts(line, &parts);
    for (size_t i = 0; i < parts.count; i++)
        if (survey->counts_differ ? !is_in_every_line(survey, parts.items[i])
                                  : survey->differs_here[i])
            job_values_add_difference(values, parts.items[i]);
}

void line_survey_free(struct line_survey *survey)
{
    strings_free(&survey->parts);
    *survey = (struct line_survey){0};
}
