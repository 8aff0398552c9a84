#include "queue/daemon/summary.h"

#include <unistd.h>

#include "base/clock.h"
#include "queue/daemon/find.h"
#include "queue/store/batch_counts.h"

enum {
    MOST_BATCHES = 1000,
    MOST_FINISHED_BATCHES = 50
};

#define TALLIES(test)                                                                         \
    "SELECT first, last, owner, jobs, held, done, failed, cancelled, run_ms / max(timed, 1)," \
    " low_name, high_name FROM tallies WHERE ? IN (-1, owner) AND " test

struct running_job {
    int64_t job, elapsed_ms;
    bool suspended;
};

struct running_jobs {
    LIST(struct running_job);
};
DEFINE_LIST_FREE(running_jobs);

static void find_running_jobs(struct queue *queue, int64_t owner, struct running_jobs *running_jobs)
{
    int64_t now_ms = wall_ms();
    FOR_EACH(attempt, &queue->attempts) {
        sqlite3_stmt *row = SQL(&queue->store,
                                "SELECT started_ms, state FROM jobs"
                                " WHERE id = ? AND " IS_UNDER_WAY " AND ? IN (-1, owner)",
                                attempt->job, owner);
        if (attempt->phase != CONCLUDED && store_row(&queue->store, row))
            *LIST_ADD(running_jobs) =
                (struct running_job){attempt->job, larger(now_ms - sqlite3_column_int64(row, 0), 0),
                                     sqlite3_column_int64(row, 1) == JOB_SUSPENDED};
    }
}

/* Reads all of a batch except its name. The time left assumes that as many jobs keep running at
 * once as do now. */
static struct batch_view read_counts(const struct queue *queue, sqlite3_stmt *row,
                                     const struct running_jobs *running_jobs)
{
    struct batch_view batch = {
        .first = sqlite3_column_int64(row, 0),
        .last = sqlite3_column_int64(row, 1),
        .uid = queue->is_system ? sqlite3_column_int64(row, 2) : 0,
        .jobs = sqlite3_column_int64(row, 3),
        .held = sqlite3_column_int64(row, 4),
        .done = sqlite3_column_int64(row, 5),
        .failed = sqlite3_column_int64(row, 6),
        .cancelled = sqlite3_column_int64(row, 7),
    };
    int64_t mean_ms = sqlite3_column_int64(row, 8), work_ms = 0, longest_ms = 0;
    FOR_EACH(running_job, running_jobs) {
        if (running_job->job < batch.first || running_job->job > batch.last)
            continue;
        int64_t left_ms = larger(mean_ms - running_job->elapsed_ms, 0);
        work_ms += left_ms;
        longest_ms = larger(longest_ms, left_ms);
        batch.running += !running_job->suspended;
    }
    batch.waiting = batch_unfinished(&batch) - batch.held - batch.running;
    if (batch.running)
        batch.left_ms = larger((work_ms + batch.waiting * mean_ms) / batch.running,
                               batch.waiting ? larger(longest_ms, mean_ms) : longest_ms);
    return batch;
}

static void add_batch(struct queue *queue, sqlite3_stmt *row, struct batch_view batch,
                      struct answer *answer)
{
    if (!queue->is_system)
        batch.uid = geteuid();
    batch.name = batch_counts_name(or_empty((const char *)sqlite3_column_text(row, 9)),
                                   or_empty((const char *)sqlite3_column_text(row, 10)));
    if (batch.waiting || batch.held)
        batch.first_waiting =
            SQL_VALUE(&queue->store,
                      "SELECT id FROM jobs INDEXED BY jobs_unfinished WHERE"
                      " id BETWEEN ? AND ? AND " IS_UNFINISHED " AND NOT " IS_RUNNING " LIMIT 1",
                      batch.first, batch.last);
    *LIST_ADD(&answer->batches) = batch;
}

static void add_to_total(struct answer *answer, const struct batch_view *batch)
{
    struct batch_view *total = &answer->total;
    total->jobs += batch->jobs;
    total->waiting += batch->waiting;
    total->held += batch->held;
    total->running += batch->running;
    total->done += batch->done;
    total->failed += batch->failed;
    total->cancelled += batch->cancelled;
    answer->unfinished_batches++;
}

void answer_summary(struct queue *queue, const struct question *question, struct answer *answer)
{
    struct store *store = &queue->store;
    int64_t owner = owner_asked(question), most = smaller(question->most, MOST_BATCHES);
    AUTO(running_jobs) running_jobs = {0};
    find_running_jobs(queue, owner, &running_jobs);
    FOR_EACH(running_job, &running_jobs)
        id_ranges_add(&answer->ids, running_job->job, running_job->job);
    id_ranges_tidy(&answer->ids);

    sqlite3_stmt *rows = SQL(store, TALLIES(HAS_UNFINISHED_JOBS " ORDER BY first"), owner);
    while (store_row(store, rows)) {
        struct batch_view batch = read_counts(queue, rows, &running_jobs);
        add_to_total(answer, &batch);
        if (batch.running || (int64_t)answer->batches.count < most)
            add_batch(queue, rows, batch, answer);
    }
    rows = SQL(store, TALLIES("jobs = done + failed + cancelled ORDER BY first DESC LIMIT ?"),
               owner, MOST_FINISHED_BATCHES);
    while (question->filter == ANY_JOB && store_row(store, rows))
        add_batch(queue, rows, read_counts(queue, rows, &running_jobs), answer);
}
