#include "queue/daemon/prune.h"

#include <grp.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "queue/daemon/launch.h"
#include "queue/store/events.h"
#include "queue/store/shell_jobs.h"

enum {
    JOBS_A_TURN = 500,
    PRUNE_EVERY_MS = 3600 * 1000,
    PEAK_DAYS = 180,
    SHELL_DAYS = 180,
    RECEIPT_MS = 24 * 3600 * 1000
};

struct old_log {
    char *path;
    int64_t uid, gid;
};

struct old_logs {
    LIST(struct old_log);
};

static void old_logs_free(struct old_logs *logs)
{
    FOR_EACH(log, logs)
        free(log->path);
    free(logs->items);
}

static void delete_job(struct queue *queue, int64_t id, struct old_logs *logs)
{
    struct store *store = &queue->store;
    AUTO(job) job = {0};
    AUTO(launch) launch = {0};
    job_load(store, id, &job);
    launch_load(store, &queue->machine.home, &job, &(struct lane){0}, &launch);
    const struct account *account = &launch.context.account;
    *LIST_ADD(logs) = (struct old_log){launch_default_log(&launch, &queue->machine.home),
                                       account->uid, account->gid};
    events_prune_job(store, id);
    SQL_VALUE(store, "DELETE FROM earlier_attempts WHERE job = ?", id);
    SQL_VALUE(store,
              "INSERT INTO pruned_failures SELECT id, owner, state, reported, array_id,"
              " array_index, name FROM jobs WHERE id = ? AND " IS_UNSUCCESSFUL,
              id);
    SQL_VALUE(store, "DELETE FROM jobs WHERE id = ?", id);
    SQL_VALUE(store, "DELETE FROM watches WHERE job = ?", id);
    if (SQL_VALUE(store, "SELECT 1 FROM jobs WHERE array_id > 0 AND array_id = ?", job.array_id))
        return;
    SQL_VALUE(store, "DELETE FROM specs WHERE id = ?", job.spec);
    SQL_VALUE(store,
              "DELETE FROM specs WHERE id IN (SELECT spec FROM array_specs WHERE array_id = ?)",
              job.array_id);
    SQL_VALUE(store, "DELETE FROM array_specs WHERE array_id = ?", job.array_id);
}

/* Removes them in a child process, which can become their owner and can block on NFS. */
static void remove_logs(const struct old_logs *logs, bool as_owners)
{
    if (fork() != 0)
        return;
    fd_close_from(STDERR_FILENO + 1);
    FOR_EACH(log, logs) {
        if (as_owners && (seteuid(0) < 0 || setgroups(0, NULL) < 0 ||
                          setegid((gid_t)log->gid) < 0 || seteuid((uid_t)log->uid) < 0))
            break;
        AUTO_FREE char *directory = path_directory(log->path);
        unlink(log->path);
        rmdir(directory);
    }
    _exit(EXIT_SUCCESS);
}

void prune_if_due(struct pruner *pruner, struct queue *queue)
{
    if (monotonic_ms() < pruner->due_ms)
        return;
    struct store *store = &queue->store;
    int64_t keep_ms = queue->machine.settings.keep_history_seconds * 1000;
    /* A job that failed is kept while its batch, or a job that depends on it, may still need its
     * result. */
    int64_t unfinished_since =
        SQL_VALUE(store, "SELECT submitted_ms FROM jobs INDEXED BY jobs_unfinished"
                         " WHERE " IS_UNFINISHED " ORDER BY id LIMIT 1");
    AUTO(old_logs) logs = {0};
    for (int64_t id; keep_ms && logs.count < JOBS_A_TURN &&
                     (id = SQL_VALUE(store,
                                     "SELECT id FROM jobs INDEXED BY jobs_by_end"
                                     " WHERE ended_ms > 0 AND ended_ms < ? AND +id < ?"
                                     " AND (" IS_DONE " OR ended_ms < ?) LIMIT 1",
                                     wall_ms() - keep_ms, last_job_id(store),
                                     unfinished_since ? unfinished_since : INT64_MAX));)
        delete_job(queue, id, &logs);
    if (logs.count && !store->failure.message)
        remove_logs(&logs, queue->is_system);

    bool more = logs.count == JOBS_A_TURN;
    if (!more && (logs.count || pruner->has_more))
        SQL_VALUE(store, "DELETE FROM contexts WHERE id NOT IN (SELECT context FROM specs)");
    pruner->has_more = more;
    pruner->due_ms = more ? 0 : monotonic_ms() + PRUNE_EVERY_MS;
    if (!more)
        SQL_VALUE(store, "DELETE FROM peaks WHERE noted_ms < ?",
                  wall_ms() - PEAK_DAYS * INT64_C(24) * 3600 * 1000);
    if (!more)
        shell_jobs_prune(store, wall_ms() - SHELL_DAYS * INT64_C(24) * 3600 * 1000);
    /* A receipt dated in the future is from before a reboot, so its client is gone. */
    SQL_VALUE(store, "DELETE FROM receipts WHERE made_ms NOT BETWEEN ? AND ?",
              monotonic_ms() - RECEIPT_MS, monotonic_ms());
}
