#include "compat/commands/columns.h"

#include <stdio.h>
#include <strings.h>

enum {
    NAMED_WIDTH = 20,
    WIDEST_COLUMN = 4096
};

static char *cell_of(const struct column_kind *kind, cell_text *text_of, const void *row)
{
    return kind->fixed ? text_copy(kind->fixed) : text_of(row, kind->fact);
}

const struct column_kind *column_with_letter(const struct column_kind *kinds, char letter)
{
    for (const struct column_kind *kind = kinds; letter && kind->name; kind++)
        if (kind->letter == letter)
            return kind;
    return NULL;
}

const struct column_kind *column_named(const struct column_kind *kinds, const char *name,
                                       struct error *err)
{
    AUTO(strings) names = {0};
    for (const struct column_kind *kind = kinds; kind->name; kind++) {
        if (strcasecmp(kind->name, name) == 0)
            return kind;
        strings_add(&names, kind->name);
    }
    AUTO_FREE char *known = strings_join(&names, ", ");
    error_set(err, "there is no field '%s' here; the fields are %s", name, known);
    return NULL;
}

/* Reads ".18", "18" or nothing, and returns what follows. */
static const char *read_width(const char *at, struct table_column *column)
{
    column->right = *at == '.';
    column->width = 0;
    for (at += column->right; *at >= '0' && *at <= '9'; at++)
        column->width = (int)smaller(column->width * 10 + (*at - '0'), WIDEST_COLUMN);
    return at;
}

/* Adds every field that has a letter, with bars between them. */
static bool add_all(const struct column_kind *kinds, struct columns *columns)
{
    for (const char *at = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"; *at; at++) {
        const struct column_kind *kind = column_with_letter(kinds, *at);
        if (kind)
            *LIST_ADD(columns) = (struct table_column){kind, .suffix = text_copy(at[1] ? "|" : "")};
    }
    return true;
}

bool columns_by_letter(const struct column_kind *kinds, const char *format, struct columns *columns,
                       struct error *err)
{
    if (strcasecmp(format, "%all") == 0)
        return add_all(kinds, columns);
    const char *at = strchrnul(format, '%');
    columns->prefix = text_slice(format, (size_t)(at - format));
    while (*at) {
        struct table_column column = {0};
        at = read_width(at + 1, &column);
        if (!(column.kind = column_with_letter(kinds, *at)))
            return error_set(err, "there is no field %%%.1s here, as in '%s'", at, format);
        const char *suffix = at + 1;
        at = strchrnul(suffix, '%');
        column.suffix = text_slice(suffix, (size_t)(at - suffix));
        *LIST_ADD(columns) = column;
    }
    return true;
}

bool columns_by_name(const struct column_kind *kinds, const char *format, struct columns *columns,
                     struct error *err)
{
    if (strcspn(format, ":") == 3 && strncasecmp(format, "all", 3) == 0)
        return add_all(kinds, columns);
    AUTO(strings) items = {0};
    strings_split(&items, format, ",");
    FOR_EACH(item, &items) {
        char *layout = *item;
        struct table_column column = {column_named(kinds, strsep(&layout, ":"), err), NAMED_WIDTH};
        if (!column.kind)
            return false;
        if (layout)
            column.suffix = text_copy(read_width(layout, &column));
        *LIST_ADD(columns) = column;
    }
    return true;
}

/* Returns the length in bytes of the first `most` characters, and counts them in `*characters`. */
static int measure(const char *text, int most, int *characters)
{
    int bytes = 0;
    for (*characters = 0; text[bytes] && *characters < most; ++*characters)
        while ((text[++bytes] & 0xc0) == 0x80)
            continue;
    return bytes;
}

static void print_cell(const struct table_column *column, const char *raw, bool marks_cuts)
{
    AUTO_FREE char *text = text_printable(or_empty(raw));
    int shown, bytes = measure(text, column->width ? column->width : INT32_MAX, &shown);
    int padding = (int)larger(column->width - shown, 0);
    bool marked = marks_cuts && text[bytes];
    if (marked)
        bytes = measure(text, column->width - 1, &shown);
    printf("%*s%.*s%s%*s%s", column->right ? padding : 0, "", bytes, text, marked ? "+" : "",
           column->right ? 0 : padding, "", or_empty(column->suffix));
}

void columns_print(const struct columns *columns, cell_text *text_of, const void *row)
{
    fputs(or_empty(columns->prefix), stdout);
    FOR_EACH(column, columns) {
        const struct column_kind *kind = column->kind;
        AUTO_FREE char *text = row ? cell_of(kind, text_of, row)
                                   : text_copy(kind->heading ? kind->heading : kind->name);
        print_cell(column, text ? text : columns->absent, row && columns->marks_cuts);
    }
    putchar('\n');
}

void columns_free(struct columns *columns)
{
    FOR_EACH(column, columns)
        free(column->suffix);
    free(columns->items);
    free(columns->prefix);
}

void record_print(const struct column_kind *kinds, const char *layout, bool one_line,
                  cell_text *text_of, const void *row)
{
    AUTO(error) unknown = {0};
    const char *gap = "";
    for (const char *at = layout; *at;) {
        AUTO_FREE char *key = text_slice(at, strcspn(at, " \n"));
        printf("%s%s", gap, key);
        if (!strchr(key, '=')) {
            const struct column_kind *kind = column_named(kinds, key, &unknown);
            AUTO_FREE char *raw = kind ? cell_of(kind, text_of, row) : NULL;
            AUTO_FREE char *value = text_printable(raw ? raw : "(null)");
            printf("=%s", value);
        }
        at += strlen(key);
        gap = *at == '\n' && !one_line ? "\n   " : " ";
        at += *at != '\0';
    }
    fputs(one_line ? "\n" : "\n\n", stdout);
}
