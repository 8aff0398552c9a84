/* The tables that Slurm's commands print, laid out by the user's format. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* A field that a command can print. A zeroed entry ends a table of them. */
struct column_kind {
    const char *name;
    const char *heading; /* NULL for the name */
    char letter;
    int fact;          /* what the command passes to its `cell_text` */
    int width;         /* for sacct and sacctmgr; negative to align left */
    const char *fixed; /* the text of a field that is the same in every row; otherwise NULL */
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
    const char *absent; /* what stands for a field that has no value; NULL for nothing */
    bool marks_cuts;    /* text that is cut short ends in '+' */
};

/* Returns the allocated text of one field of a row, or NULL if it has no value. */
typedef char *cell_text(const void *row, int fact);

/* Returns NULL if no field has that letter. */
const struct column_kind *column_with_letter(const struct column_kind *kinds, char letter);
/* Finds a field by name, ignoring case. Returns NULL with `err` set if there is none. */
const struct column_kind *column_named(const struct column_kind *kinds, const char *name,
                                       struct error *err);
/* Parses a format such as "%.18i %j", or "%all". */
bool columns_by_letter(const struct column_kind *kinds, const char *format, struct columns *columns,
                       struct error *err);
/* Parses a format such as "JobID:.18,Name", or "All". */
bool columns_by_name(const struct column_kind *kinds, const char *format, struct columns *columns,
                     struct error *err);
/* Prints one line: the headings, if `row` is NULL. */
void columns_print(const struct columns *columns, cell_text *text_of, const void *row);
void columns_free(struct columns *columns);

/* Prints "Key=Value" pairs as scontrol does. `layout` has the keys, with spaces and line breaks.
 * A word of it that has an '=' is printed as it is. */
void record_print(const struct column_kind *kinds, const char *layout, bool one_line,
                  cell_text *text_of, const void *row);
