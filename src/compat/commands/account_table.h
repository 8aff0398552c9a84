/* The tables of sacct and sacctmgr, which have the same options for their layout. */
#pragma once

#include "compat/commands/columns.h"

struct account_table {
    struct strings fields; /* each is NAME or NAME%WIDTH, and a name may be abbreviated */
    char *delimiter;       /* NULL for a bar */
    int parsable;          /* 0, or the letter of the option: 'p' or 'P' */
    bool no_heading;
    struct columns columns;
};

/* Notes -n, -p or -P, and ignores any other letter. */
void account_table_take_flag(struct account_table *table, int letter);
/* Makes the columns for the fields, or for those in `usual` if there are none. */
bool account_table_prepare(struct account_table *table, const struct column_kind *kinds,
                           const char *usual, struct error *err);
void account_table_print_heading(const struct account_table *table);
void account_table_free(struct account_table *table);
