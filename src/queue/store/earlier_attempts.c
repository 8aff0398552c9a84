#include "queue/store/earlier_attempts.h"

#include "base/clock.h"

void earlier_attempt_save(struct store *store, const struct job *job, const struct outcome *outcome)
{
    if (!job->gpus)
        return;
    struct outcome ended = *outcome;
    if (!ended.ended_ms) /* as when it was lost */
        ended.ended_ms = wall_ms();
    sqlite3_stmt *insert = SQL(store,
                               "INSERT OR REPLACE INTO earlier_attempts VALUES (?1, ?2,"
                               " (SELECT lane FROM jobs WHERE id = ?1),"
                               " (SELECT time_seconds FROM jobs WHERE id = ?1), ?3, ?4, ?5)",
                               job->id, job->attempt, job->ender);
    bind_text(insert, 4, job->gpus);
    store_value(store, bind_packed(insert, 5, outcome_fields, &ended));
}

bool earlier_attempt_load(struct store *store, int64_t after, struct job *job)
{
    sqlite3_stmt *row = SQL(store,
                            "SELECT attempt, lane, time_seconds, ender, gpus, outcome"
                            " FROM earlier_attempts WHERE job = ? AND attempt > ?"
                            " ORDER BY attempt LIMIT 1",
                            job->id, after);
    if (!store_row(store, row))
        return false;
    job->attempt = sqlite3_column_int64(row, 0);
    job->lane = sqlite3_column_int64(row, 1);
    job->time_seconds = sqlite3_column_int64(row, 2);
    job->ender = sqlite3_column_int64(row, 3);
    text_replace(&job->gpus, column_text(row, 4));
    outcome_free(&job->outcome);
    job->outcome = (struct outcome){0};
    column_unpack(store, row, 5, outcome_fields, &job->outcome);
    sqlite3_reset(row);
    job->state = job->outcome.state;
    job->blocked = NOT_BLOCKED;
    return true;
}
