#include "compat/commands/account_table.h"

#include <stdio.h>
#include <strings.h>

enum {
    WIDEST_FIELD = 4096
};

void account_table_take_flag(struct account_table *table, int letter)
{
    table->no_heading |= letter == 'n';
    if (letter == 'p' || letter == 'P')
        table->parsable = letter;
}

static const struct column_kind *kind_named(const struct column_kind *kinds, const char *name,
                                            struct error *err)
{
    const struct column_kind *found = column_named(kinds, name, err);
    for (const struct column_kind *kind = kinds; !found && *name && kind->name; kind++)
        if (strncasecmp(kind->name, name, strlen(name)) == 0)
            found = kind;
    if (found)
        error_free(err);
    return found;
}

static bool add_column(struct account_table *table, const struct column_kind *kind,
                       const char *given_width, struct error *err)
{
    int64_t width = kind->width;
    if (given_width && !text_to_integer(given_width, -WIDEST_FIELD, WIDEST_FIELD, &width))
        return error_set(err, "'%s' is not a width for %s", given_width, kind->name);
    const char *gap = !table->parsable ? " " : table->delimiter ? table->delimiter : "|";
    *LIST_ADD(&table->columns) = (struct table_column){kind, table->parsable ? 0 : abs((int)width),
                                                       width > 0, text_copy(gap)};
    return true;
}

bool account_table_prepare(struct account_table *table, const struct column_kind *kinds,
                           const char *usual, struct error *err)
{
    struct columns *columns = &table->columns;
    if (!table->fields.count)
        strings_split(&table->fields, usual, ", ");
    columns->marks_cuts = true;
    FOR_EACH(field, &table->fields) {
        char *width = *field;
        const char *name = strsep(&width, "%");
        bool is_all = strcasecmp(name, "all") == 0;
        const struct column_kind *kind = is_all ? kinds : kind_named(kinds, name, err);
        do {
            if (!kind || !add_column(table, kind, width, err))
                return false;
        } while (is_all && (++kind)->name);
    }
    if (table->parsable == 'P' && columns->count)
        text_replace(&columns->items[columns->count - 1].suffix, NULL);
    return true;
}

void account_table_print_heading(const struct account_table *table)
{
    if (table->no_heading)
        return;
    columns_print(&table->columns, NULL, NULL);
    if (table->parsable)
        return;
    FOR_EACH(column, &table->columns) {
        for (int i = 0; i < column->width; i++)
            putchar('-');
        putchar(' ');
    }
    putchar('\n');
}

void account_table_free(struct account_table *table)
{
    strings_free(&table->fields);
    columns_free(&table->columns);
    free(table->delimiter);
}
