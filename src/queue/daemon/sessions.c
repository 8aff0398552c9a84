#include "queue/daemon/sessions.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/logind.h"
#include "node/keeper/user_session.h"
#include "queue/store/batch_counts.h"

enum {
    CHECK_MS = 2000 /* by default, logind waits 10 s after a logout before it cleans up */
};

static bool is_kept(const struct sessions *sessions, int64_t owner)
{
    FOR_EACH(session, sessions)
        if (session->owner == owner)
            return true;
    return false;
}

/* Also replaces a holder that has been killed. */
static void keep(struct sessions *sessions, const struct machine *machine, int64_t owner)
{
    AUTO(error) err = {0};
    int fd = user_session_keep(machine->home.local, (uid_t)owner, &err);
    *LIST_ADD(sessions) = (struct kept_session){owner, fd};
    if (fd < 0 || !user_session_start_holder(machine->home.local, machine->settings.system_dir,
                                             (uid_t)owner, &err))
        say("user %" PRId64 "'s jobs may lose their shared memory at a logout: %s", owner,
            err.message);
}

static void keep_for_unfinished_jobs(struct sessions *sessions, struct queue *queue)
{
    struct sessions earlier = *sessions;
    *sessions =
        (struct sessions){.checked_ms = monotonic_ms(), .checked_commits = queue->store.commits};
    sqlite3_stmt *rows =
        SQL(&queue->store, "SELECT DISTINCT owner FROM tallies WHERE " HAS_UNFINISHED_JOBS);
    while (store_row(&queue->store, rows))
        keep(sessions, &queue->machine, sqlite3_column_int64(rows, 0));
    /* Only now, so that a session that is still needed is never without a lock. */
    sessions_free(&earlier);
}

int64_t sessions_deadline(const struct sessions *sessions, const struct queue *queue)
{
    bool may_change = sessions->count || sessions->checked_commits != queue->store.commits;
    return queue->is_system && may_change && logind_is_running() ? sessions->checked_ms + CHECK_MS
                                                                 : NO_DEADLINE;
}

void sessions_update(struct sessions *sessions, struct queue *queue)
{
    int64_t deadline = sessions_deadline(sessions, queue);
    if (deadline == NO_DEADLINE)
        return;
    if (monotonic_ms() >= deadline)
        keep_for_unfinished_jobs(sessions, queue);
    FOR_EACH(attempt, &queue->attempts)
        if (attempt->phase == PREPARED && !is_kept(sessions, attempt->owner))
            keep(sessions, &queue->machine, attempt->owner);
}

void sessions_free(struct sessions *sessions)
{
    FOR_EACH(session, sessions)
        fd_close(&session->fd);
    free(sessions->items);
    *sessions = (struct sessions){0};
}
