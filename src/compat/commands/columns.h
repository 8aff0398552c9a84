/* The tables that Slurm's commands print, laid out by the user's format. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* A field that a command can print. A zeroed entry ends a table of them. */
struct column_kind {
    const char *name;
    char letter;
    int fact; /* what the command passes to its `cell_text` */
    const char *heading;
    int width; /* for sacct; negative to align left */
};

struct table_column {
    const struct column_kind *kind;
    int width; /* 0 for as wide as the text */
    bool right;
    char *suffix;
};

struct columns {
    LIST(struct table_column);
    char *prefix;
    bool marks_cuts; /* text that is cut short ends in '+' */
};

/* Returns the allocated text of one field of a row. */
typedef char *cell_text(const void *row, int fact);

/* Finds a field by name, ignoring case. Returns NULL with `err` set if there is none. */
const struct column_kind *column_named(const struct column_kind *kinds, const char *name,
                                       struct error *err);
/* Parses a format such as "%.18i %j". */
bool columns_by_letter(const struct column_kind *kinds, const char *format, struct columns *columns,
                       struct error *err);
/* Parses a format such as "JobID:.18,Name". */
bool columns_by_name(const struct column_kind *kinds, const char *format, struct columns *columns,
                     struct error *err);
/* Prints one line: the headings, if `row` is NULL. */
void columns_print(const struct columns *columns, cell_text *text_of, const void *row);
void columns_free(struct columns *columns);

/* Prints "Key=Value" pairs as scontrol does. `layout` has the keys, with spaces and line breaks. */
void record_print(const struct column_kind *kinds, const char *layout, bool one_line,
                  cell_text *text_of, const void *row);
