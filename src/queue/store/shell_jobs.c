#include "queue/store/shell_jobs.h"

#include "base/clock.h"
#include "queue/store/conditions.h"

#define OF_SHELL " WHERE owner = ? AND shell = ? AND reported = ?"

void shell_jobs_add(struct store *store, struct shell shell, bool reported,
                    const struct id_ranges *ids)
{
    FOR_EACH(range, ids) {
        /* A loop of submits extends one row. */
        int64_t row = SQL_VALUE(store, "SELECT rowid FROM shell_jobs" OF_SHELL " AND last = ?",
                                shell.owner, shell.number, reported, range->first - 1);
        if (row)
            SQL_VALUE(store, "UPDATE shell_jobs SET last = ?, written_ms = ? WHERE rowid = ?",
                      range->last, wall_ms(), row);
        else
            SQL_VALUE(store, "INSERT INTO shell_jobs VALUES (?, ?, ?, ?, ?, ?)", shell.owner,
                      shell.number, reported, range->first, range->last, wall_ms());
    }
}

void shell_jobs_read(struct store *store, struct shell shell, bool reported, struct id_ranges *ids)
{
    sqlite3_stmt *rows = SQL(store, "SELECT first, last FROM shell_jobs" OF_SHELL, shell.owner,
                             shell.number, reported);
    while (store_row(store, rows))
        id_ranges_add(ids, sqlite3_column_int64(rows, 0), sqlite3_column_int64(rows, 1));
    id_ranges_tidy(ids);
}

void shell_jobs_clear(struct store *store, struct shell shell, bool reported)
{
    SQL_VALUE(store, "DELETE FROM shell_jobs" OF_SHELL, shell.owner, shell.number, reported);
}

bool shell_has_jobs(struct store *store, struct shell shell)
{
    return SQL_VALUE(store, "SELECT 1 FROM shell_jobs WHERE owner = ? AND shell = ?", shell.owner,
                     shell.number);
}

void shell_jobs_inherit(struct store *store, int64_t parent, struct id_range ids)
{
    struct {
        LIST(struct shell);
    } shells = {0};
    sqlite3_stmt *rows = SQL(store,
                             "SELECT DISTINCT owner, shell FROM shell_jobs"
                             " INDEXED BY shell_jobs_by_last WHERE last >= ?1 AND first <= ?1"
                             " AND shell != ?2 AND owner = (SELECT owner FROM jobs WHERE id = ?3)",
                             parent, ALL_SHELLS, ids.first);
    while (store_row(store, rows))
        *LIST_ADD(&shells) =
            (struct shell){sqlite3_column_int64(rows, 0), sqlite3_column_int64(rows, 1)};
    FOR_EACH(shell, &shells)
        shell_jobs_add(store, *shell, false, &(struct id_ranges){&ids, 1});
    free(shells.items);
}

void shell_jobs_prune(struct store *store, int64_t before_ms)
{
    SQL_VALUE(store,
              "DELETE FROM shell_jobs WHERE written_ms < ? AND NOT EXISTS (SELECT 1 FROM jobs"
              " INDEXED BY jobs_unfinished WHERE id BETWEEN first AND last AND " IS_UNFINISHED ")",
              before_ms);
}
