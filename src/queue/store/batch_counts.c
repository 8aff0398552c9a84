#include "queue/store/batch_counts.h"

#include <ctype.h>

#include "queue/store/conditions.h"

enum {
    LONGEST_LOOP_GAP_MS = 60000
};

/* Whether the same user submitted the previous job by itself, shortly before, and under the same
 * name up to the first digit, as with clip-07 and clip-08. */
static bool continues_loop(struct store *store, int64_t id)
{
    sqlite3_stmt *row = SQL(store,
                            "SELECT job.name, earlier.name FROM jobs job, jobs earlier"
                            " WHERE job.id = ?1 AND earlier.id = ?1 - 1 AND earlier.batch = ?1 - 1"
                            " AND job.owner = earlier.owner"
                            " AND job.submitted_ms - earlier.submitted_ms < ?2",
                            id, LONGEST_LOOP_GAP_MS);
    if (!store_row(store, row))
        return false;
    AUTO_FREE char *name = column_text(row, 0);
    AUTO_FREE char *earlier = column_text(row, 1);
    sqlite3_reset(row);
    size_t stem = strcspn(name, "0123456789");
    return stem == strcspn(earlier, "0123456789") && strncmp(name, earlier, stem) == 0;
}

void batch_counts_add(struct store *store, int64_t first, int64_t last)
{
    if (first == last && continues_loop(store, first))
        SQL_VALUE(store,
                  "UPDATE tallies SET (last, jobs, held, low_name, high_name) = (SELECT id,"
                  " jobs + 1, held + (" IS_HELD "), min(low_name, name), max(high_name, name)"
                  " FROM jobs WHERE id = ?) WHERE first = (SELECT max(first) FROM tallies)",
                  first);
    else
        SQL_VALUE(store,
                  "INSERT INTO tallies SELECT ?1, ?2, owner, count(*), sum(" IS_HELD
                  "), 0, 0, 0, 0,"
                  " 0, min(name), max(name) FROM jobs WHERE id BETWEEN ?1 AND ?2",
                  first, last);
}

char *batch_counts_name(const char *low, const char *high)
{
    if (text_equal(low, high))
        return text_copy(low);
    int shared = 0;
    while (low[shared] == high[shared])
        shared++;
    /* Do not cut a number or a UTF-8 character in two. */
    while (shared && (isdigit((unsigned char)low[shared - 1]) || (low[shared] & 0xc0) == 0x80))
        shared--;
    return shared ? text_format("%.*s*", shared, low) : text_format("%s, ...", low);
}
