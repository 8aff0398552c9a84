/* The daemon's one connection to SQLite. It is always inside a transaction.
 *
 * A failure is remembered, later statements do nothing, and store_commit() reports it. So the code
 * in between need not check each step, as long as it does nothing outside until the commit. */
#pragma once

#include <sqlite3.h>

#include "base/serialize.h"

#define STORE_FILE "queue.db"

struct prepared {
    const char *text;
    sqlite3_stmt *statement;
};

struct store {
    sqlite3 *db;
    char *path;
    LIST(struct prepared);
    struct error failure;
    int64_t commits; /* that have changed it, ever */
    int changes;     /* SQLite's count of changed rows, as of the last commit */
    int count_fd;    /* where `commits` is noted, or -1 */
};

/* Makes the store if there is none, as of the first commit. */
bool store_open(struct store *store, const char *path, struct error *err);
/* Brings a store of an earlier format up to date. Like any change, that takes effect as a whole at
 * the next commit, or not at all. */
void store_migrate(struct store *store);
/* Returns once the changes are on the disk. */
bool store_commit(struct store *store, struct error *err);
/* Says what is wrong with the store at `path`, and the ways out. Returns false. */
bool store_damage_error(const char *path, const char *why, struct error *err);
bool store_was_removed(struct store *store);
/* Drops what was not committed. After a failure, it leaves the files as they are. */
void store_free(struct store *store);

/* A statement with integers bound to its first parameters. `text` must be a literal: it is
 * prepared once, and each use ends the one before. */
#define SQL(store, text, ...)                                   \
    store_prepare(store, text, (int64_t[]){0, __VA_ARGS__} + 1, \
                  (int)(sizeof(int64_t[]){0, __VA_ARGS__} / sizeof(int64_t)) - 1)
/* The same, run at once. Gives the first column of the first row, or 0. */
#define SQL_VALUE(store, ...) store_value(store, SQL(store, __VA_ARGS__))

sqlite3_stmt *store_prepare(struct store *store, const char *text, const int64_t *numbers,
                            int count);
/* These copy the value, and return the statement. */
sqlite3_stmt *bind_text(sqlite3_stmt *statement, int parameter, const char *text);
sqlite3_stmt *bind_bytes(sqlite3_stmt *statement, int parameter, const struct buffer *bytes);
sqlite3_stmt *bind_packed(sqlite3_stmt *statement, int parameter, const struct field *fields,
                          const void *object);

/* Runs it up to its next row. */
bool store_row(struct store *store, sqlite3_stmt *statement);
int64_t store_value(struct store *store, sqlite3_stmt *statement);
/* Runs an INSERT and gives the new row's id. */
int64_t store_insert(struct store *store, sqlite3_stmt *statement);

char *column_text(sqlite3_stmt *row, int column); /* a copy, or NULL */
void column_unpack(struct store *store, sqlite3_stmt *row, int column, const struct field *fields,
                   void *object);
