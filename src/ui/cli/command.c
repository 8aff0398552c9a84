#include "ui/cli/command.h"

#include <inttypes.h>
#include <stdio.h>

const struct flag help_flag = {"help", NULL, "show this help", 'h'};

struct flags flags_of(const struct command *command)
{
    struct flags flags = {0};
    for (size_t i = 0; i < COUNT(command->flags); i++)
        for (const struct flag *flag = command->flags[i]; flag && flag->name; flag++)
            *LIST_ADD(&flags) = flag; // NOLINT(bugprone-sizeof-expression): a list of pointers
    *LIST_ADD(&flags) = &help_flag;   // NOLINT(bugprone-sizeof-expression)
    return flags;
}

/* Finds the flag that `word` names, and the value attached to it, if any. */
static bool find_flag(const struct command *command, const char *word, struct given_flag *given,
                      struct error *err)
{
    bool is_long = word[1] == '-';
    size_t length = is_long ? strcspn(word, "=") : 2;
    AUTO_FREE char *typed = text_slice(word, length);
    AUTO(flags) flags = flags_of(command);
    const char *nearest = NULL;
    size_t distance = 3;
    FOR_EACH(flag, &flags) {
        if (is_long ? text_equal((*flag)->name, typed + 2) : (*flag)->letter == word[1]) {
            *given = (struct given_flag){*flag, word[length] ? word + length + is_long : NULL};
            return true;
        }
        if (is_long && text_distance(typed + 2, (*flag)->name) < distance) {
            nearest = (*flag)->name;
            distance = text_distance(typed + 2, nearest);
        }
    }
    if (nearest)
        error_set(err, "%s has no option %s; did you mean --%s?", command->name, typed, nearest);
    else
        error_set(err, "%s has no option %s; see `gpulot %s --help`", command->name, typed,
                  command->name);
    return false;
}

const struct flag *command_flag(const struct command *command, const char *word)
{
    AUTO(error) ignored = {0};
    struct given_flag given = {0};
    if (word[0] == '-' && word[1])
        find_flag(command, word, &given, &ignored);
    return given.flag;
}

bool arguments_parse(const struct command *command, char **argv, struct arguments *arguments,
                     struct error *err)
{
    arguments->parsed_for = command;
    arguments->typed = argv;
    for (argv++; *argv; argv++) {
        bool is_flag = (*argv)[0] == '-' && (*argv)[1], dashes = text_equal(*argv, "--");
        if (dashes || (!is_flag && command->wraps_command)) {
            bool is_command = command->takes_command || command->wraps_command;
            strings_add_all(is_command ? &arguments->command : &arguments->operands, argv + dashes);
            break;
        }
        if (!is_flag) {
            strings_add(&arguments->operands, *argv);
            continue;
        }
        struct given_flag given;
        if (!find_flag(command, *argv, &given, err)) {
            size_t words = command->measure_option ? command->measure_option(argv, err) : 0;
            if (!words)
                return false;
            error_free(err);
            for (size_t i = 0; i < words; i++)
                strings_add(&arguments->passed, argv[i]);
            argv += words - 1;
            continue;
        }
        if (!given.flag->value && given.value)
            return error_set(err, "--%s takes no value", given.flag->name);
        if (given.flag->value && !given.value) {
            if (!argv[1] || text_equal(argv[1], "--"))
                return error_set(err, "--%s needs a value: --%s %s", given.flag->name,
                                 given.flag->name, given.flag->value);
            given.value = *++argv;
        }
        *LIST_ADD(arguments) = given;
    }
    return true;
}

const char *argument(const struct arguments *arguments, const char *name)
{
    AUTO_FREE char *word = text_format("--%s", name);
    if (!command_flag(arguments->parsed_for, word)) {
        say("internal error: %s has no option %s", arguments->parsed_for->name, word);
        abort();
    }
    const char *value = NULL;
    FOR_EACH(given, arguments)
        if (text_equal(given->flag->name, name))
            value = or_empty(given->value);
    return value;
}

bool argument_integer(const struct arguments *arguments, const char *name, int64_t least,
                      int64_t most, int64_t *value, struct error *err)
{
    const char *text = argument(arguments, name);
    return !text || text_to_integer(text, least, most, value) ||
           error_set(err, "--%s: '%s' is not a whole number from %" PRId64 " to %" PRId64, name,
                     text, least, most);
}

void arguments_free(struct arguments *arguments)
{
    free(arguments->items);
    strings_free(&arguments->operands);
    strings_free(&arguments->command);
    strings_free(&arguments->passed);
}

int usage_error(struct error *err, const char *pattern, ...)
{
    AUTO_FREE char *message = FORMAT_ARGUMENTS(pattern);
    error_set(err, "%s", message);
    return EXIT_USAGE;
}

const char *command_word(const struct command *command)
{
    const char *space = strrchr(command->name, ' ');
    return space ? space + 1 : command->name;
}

const struct command *command_find(const struct command *const *table, const struct command *group,
                                   const char *word, struct error *err)
{
    for (const struct command *const *command = table; *command; command++)
        if (text_equal(command_word(*command), word))
            return *command;
    AUTO_FREE char *prefix = group ? text_format("%s ", group->name) : text_copy("");
    error_set(err, "there is no command '%s%s'; see `gpulot %s--help`", prefix, word, prefix);
    for (const struct command *const *command = table; *command; command++)
        if ((*command)->summary &&
            text_distance(word, command_word(*command)) <= 1 + strlen(word) / 5)
            error_set(err, "there is no command '%s%s'; did you mean %s?", prefix, word,
                      (*command)->name);
    return NULL;
}

void print_command_list(FILE *out, const struct command *const *table)
{
    fputs("\nCommands:\n", out);
    for (const struct command *const *command = table; *command; command++)
        if ((*command)->summary)
            fprintf(out, "  %-15s %s\n", command_word(*command), (*command)->summary);
}

static void print_lines(FILE *out, const char *text, const char *first_prefix, const char *prefix)
{
    AUTO(strings) lines = {0};
    strings_split(&lines, text, "\n");
    FOR_EACH(line, &lines)
        fprintf(out, "%s%s\n", line == lines.items ? first_prefix : prefix, *line);
}

static void print_options(FILE *out, const struct command *command)
{
    fputs("\nOptions:\n", out);
    AUTO(flags) flags = flags_of(command);
    FOR_EACH(item, &flags) {
        const struct flag *flag = *item;
        AUTO(buffer) form = {0};
        if (flag->letter)
            buffer_printf(&form, "-%c, ", flag->letter);
        buffer_printf(&form, "--%s %s", flag->name, or_empty(flag->value));
        fprintf(out, "  %-20s %s\n", form.data, flag->help);
    }
}

void print_command_help(FILE *out, const struct command *command)
{
    print_lines(out, command->usage, "Usage: gpulot ", "       gpulot ");
    fprintf(out, "\n%s.\n", or_empty(command->summary));
    if (command->details)
        fprintf(out, "\n%s\n", command->details);
    if (command->subcommands)
        print_command_list(out, command->subcommands);
    else
        print_options(out, command);
    fputs("\nExample:\n", out);
    print_lines(out, or_empty(command->example), "  ", "  ");
}
