/* Writes the man pages as scdoc, from the command tables: a page for each command, and the list of
 * commands in gpulot(1). The build runs it; see packaging/man. */

#include "base/file.h"
#include "ui/cli/commands.h"

#define COMMANDS_MARK "; The list of commands goes here.\n"

enum {
    LARGEST_OVERVIEW_BYTES = 1 << 20
};

/* Adds text with scdoc's markup escaped. Indentation is dropped, as scdoc accepts only tabs. */
static void add_plain(struct buffer *page, const char *text)
{
    for (; *text; text++) {
        bool starts_line = !page->size || strchr("\n\t", page->data[page->size - 1]);
        if (starts_line && (*text == ' ' || *text == '\t'))
            continue;
        if (strchr("\\*_+", *text) || (starts_line && strchr("#-.[]|:;`", *text)))
            buffer_add_text(page, "\\");
        buffer_add(page, text, 1);
    }
}

static void add_literal(struct buffer *page, const char *prefix, const char *text)
{
    AUTO(strings) lines = {0};
    strings_split(&lines, text, "\n");
    buffer_add_text(page, "```\n");
    FOR_EACH(line, &lines) {
        buffer_add_text(page, prefix);
        for (const char *c = *line; *c; c++)
            buffer_printf(page, "%s%c", *c == '\\' ? "\\" : "", *c);
        buffer_add_text(page, "\n");
    }
    buffer_add_text(page, "```\n");
}

/* A paragraph with an indented line is a table or a list, and keeps its layout. */
static void add_paragraphs(struct buffer *page, const char *text)
{
    while (*text) {
        const char *end = strstr(text, "\n\n");
        AUTO_FREE char *paragraph = text_slice(text, end ? (size_t)(end - text) : strlen(text));
        buffer_add_text(page, "\n");
        if (*paragraph == ' ' || strstr(paragraph, "\n ")) {
            add_literal(page, "", paragraph);
        } else {
            add_plain(page, paragraph);
            buffer_add_text(page, "\n");
        }
        text += strlen(paragraph);
        text += strspn(text, "\n");
    }
}

static char *page_name(const struct command *command)
{
    char *name = text_format("gpulot %s", command->name);
    for (char *space; (space = strchr(name, ' '));)
        *space = '-';
    return name;
}

static void add_commands(struct buffer *page, const struct command *const *table)
{
    for (; *table; table++) {
        if (!(*table)->summary)
            continue;
        AUTO_FREE char *name = page_name(*table);
        buffer_printf(page, "\n*%s*(1)\n\t", name);
        add_plain(page, (*table)->summary);
        buffer_add_text(page, ".\n");
    }
}

static void add_options(struct buffer *page, const struct command *command)
{
    AUTO(flags) flags = flags_of(command);
    FOR_EACH(item, &flags) {
        const struct flag *flag = *item;
        buffer_add_text(page, "\n");
        if (flag->letter)
            buffer_printf(page, "*-%c*, ", flag->letter);
        buffer_printf(page, "*--%s*", flag->name);
        if (flag->value) {
            buffer_add_text(page, " _");
            add_plain(page, flag->value);
            buffer_add_text(page, "_");
        }
        buffer_add_text(page, "\n\t");
        add_plain(page, flag->help);
        buffer_add_text(page, "\n");
    }
}

static bool write_page(const char *directory, const char *name, const struct buffer *page,
                       struct error *err)
{
    AUTO_FREE char *path = text_format("%s/%s.1.scd", directory, name);
    return file_write(path, page->data, page->size, 0644, err);
}

static bool write_command_pages(const char *directory, const struct command *const *table,
                                struct error *err)
{
    for (; *table; table++) {
        const struct command *command = *table;
        if (!command->summary)
            continue;
        AUTO_FREE char *name = page_name(command);
        AUTO(buffer) page = {0};
        buffer_printf(&page, "%s(1) \"gpulot " GPULOT_VERSION "\"\n\n# NAME\n\n%s - ", name, name);
        add_plain(&page, command->summary);
        buffer_add_text(&page, "\n\n# SYNOPSIS\n\n");
        add_literal(&page, "gpulot ", command->usage);
        if (command->details) {
            buffer_add_text(&page, "\n# DESCRIPTION\n");
            add_paragraphs(&page, command->details);
        }
        buffer_add_text(&page, command->subcommands ? "\n# COMMANDS\n" : "\n# OPTIONS\n");
        if (command->subcommands)
            add_commands(&page, command->subcommands);
        else
            add_options(&page, command);
        if (command->example) {
            buffer_add_text(&page, "\n# EXAMPLES\n\n");
            add_literal(&page, "", command->example);
        }
        buffer_add_text(&page, "\n# SEE ALSO\n\n*gpulot*(1)\n");
        if (!write_page(directory, name, &page, err) ||
            (command->subcommands && !write_command_pages(directory, command->subcommands, err)))
            return false;
    }
    return true;
}

static bool write_overview(const char *directory, const char *source,
                           const struct command *const *commands, struct error *err)
{
    AUTO(buffer) text = {0};
    if (!file_read(source, LARGEST_OVERVIEW_BYTES, &text, err))
        return false;
    const char *mark = strstr(or_empty(text.data), COMMANDS_MARK);
    if (!mark)
        return error_set(err, "%s has no place for the list of commands", source);
    AUTO(buffer) page = {0};
    buffer_add_text(&page, "gpulot(1) \"gpulot " GPULOT_VERSION "\"\n");
    buffer_add(&page, text.data, (size_t)(mark - text.data));
    add_commands(&page, commands);
    buffer_add_text(&page, mark + strlen(COMMANDS_MARK));
    return write_page(directory, "gpulot", &page, err);
}

static int manual(const struct arguments *arguments, struct error *err)
{
    if (arguments->operands.count != 2)
        return usage_error(err, "only the build runs this; try `man gpulot` or `gpulot --help`");
    const char *source = arguments->operands.items[0], *directory = arguments->operands.items[1];
    bool written = write_overview(directory, source, arguments->all_commands, err) &&
                   write_command_pages(directory, arguments->all_commands, err);
    return written ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command manual_command = {
    .name = "man-pages", .usage = "man-pages OVERVIEW DIRECTORY", .run = manual};
