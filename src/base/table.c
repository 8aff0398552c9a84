#include "base/table.h"

#include <inttypes.h>

#include "base/terminal.h"

void table_print_row(FILE *out, const int *widths, const char *const *cells, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!cells[i])
            continue;
        AUTO_FREE char *text = text_printable(cells[i]);
        int padding = (int)larger(abs(widths[i]) - columns_of(text), 0);
        if (i + 1 == count)
            fputs(text, out);
        else if (widths[i] >= 0)
            fprintf(out, "%s%*s ", text, padding, "");
        else /* with more space before a left-aligned cell, which would seem to belong to it */
            fprintf(out, "%*s%s%s", padding, "", text, widths[i + 1] >= 0 ? "  " : " ");
    }
    fputc('\n', out);
}

void table_print(FILE *out, const struct strings *cells, size_t columns)
{
    AUTO_FREE int *widths = allocate(columns, sizeof *widths);
    for (size_t i = 0; i < cells->count; i++) {
        AUTO_FREE char *text = text_printable(cells->items[i]);
        widths[i % columns] = (int)larger(widths[i % columns], columns_of(text) + 1);
    }
    for (size_t i = 0; i + columns <= cells->count; i += columns)
        table_print_row(out, widths, (const char *const *)cells->items + i, columns);
}

struct number_cell number_cell(int64_t number)
{
    struct number_cell cell;
    snprintf(cell.text, sizeof cell.text, "%" PRId64, number);
    return cell;
}
