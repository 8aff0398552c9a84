/* Tables for a terminal. Cells are padded by their width on the screen, not by their bytes, and
 * control characters in them are escaped. */
#pragma once

#include <stdio.h>

#include "base/text.h"

/* Prints a row at once, for tables that may be too long to hold. Each cell is padded to its entry
 * in `widths`, except the last; a negative width aligns it to the right. A longer cell is not cut,
 * and a NULL cell leaves out its column. */
#define TABLE_PRINT_ROW(out, widths, ...)                       \
    table_print_row(out, widths, (const char *[]){__VA_ARGS__}, \
                    COUNT(((const char *[]){__VA_ARGS__})))
void table_print_row(FILE *out, const int *widths, const char *const *cells, size_t count);

/* Prints `cells`, which are given row after row, with each column as wide as its widest cell. */
void table_print(FILE *out, const struct strings *cells, size_t columns);

/* A number as a cell that needs no freeing: `number_cell(7).text`. */
struct number_cell {
    char text[24];
};
struct number_cell number_cell(int64_t number);
