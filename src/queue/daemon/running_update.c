#include "queue/daemon/running_update.h"

#include <errno.h>

#include "base/clock.h"
#include "base/file.h"

enum {
    POLL_MS = 25
};

/* What the job's row says that the keeper should enforce. */
static struct update_request stored_terms(struct queue *queue, const struct attempt *attempt)
{
    sqlite3_stmt *row = SQL(&queue->store,
                            "SELECT time_seconds, gpu_mem_mib, spec FROM jobs"
                            " JOIN lanes ON lanes.id = lane WHERE jobs.id = ?",
                            attempt->job);
    if (!store_row(&queue->store, row))
        return (struct update_request){0};
    struct update_request terms = {.time_seconds = sqlite3_column_int64(row, 0),
                                   .lot_mib = attempt->kind ? 0 : sqlite3_column_int64(row, 1)};
    AUTO(launch) launch = {0};
    AUTO(resolved_spec) resolved = {0};
    spec_load(&queue->store, sqlite3_column_int64(row, 2), &launch.spec, &launch.context,
              &resolved);
    terms.idle = launch.spec.idle;
    return terms;
}

/* What the keeper enforces, as far as it has said. */
static struct update_request enforced_terms(const struct record *record)
{
    FOR_EACH(update, &record->updates)
        if (update->number == record->outcome.update.last_applied)
            return *update;
    const struct launch *launch = &record->launch;
    return (struct update_request){.time_seconds = launch->spec.request.time_seconds,
                                   .lot_mib =
                                       launch->sizing.origin ? 0 : launch->spec.request.gpu_mem_mib,
                                   .idle = launch->spec.idle};
}

static bool are_equal(struct update_request a, struct update_request b)
{
    return a.time_seconds == b.time_seconds && a.lot_mib == b.lot_mib &&
           a.idle.seconds == b.idle.seconds && a.idle.action == b.idle.action;
}

static int64_t last_number(const struct record *record)
{
    size_t count = record->updates.count;
    return larger(count ? record->updates.items[count - 1].number : 0,
                  update_last_answered(&record->outcome.update));
}

/* Makes the update pending unless the keeper has nothing left to do. */
static void compare_with_record(struct queue *queue, struct attempt *attempt,
                                const struct record *record)
{
    bool is_settled = are_equal(stored_terms(queue, attempt), enforced_terms(record)) &&
                      last_number(record) == update_last_answered(&record->outcome.update);
    attempt->update = (struct update_state){record->launch.takes_updates && !is_settled};
    queue->attempts.any_update |= attempt->update.is_pending;
    attempt->suspend.priority =
        -SQL_VALUE(&queue->store, "SELECT rank FROM jobs WHERE id = ?", attempt->job);
}

void running_update_begin(struct queue *queue, struct attempt *attempt)
{
    AUTO(record) record = {0};
    /* If it cannot be read now, it is read again before the request is sent. */
    if (!record_read(record_of(attempt), &record))
        record =
            (struct record){.launch.takes_updates = true, .launch.spec.request = request_unset()};
    compare_with_record(queue, attempt, &record);
    if (!attempt->kind)
        attempt->demand.gpu_mem_mib = stored_terms(queue, attempt).lot_mib;
}

bool running_update_recover(struct queue *queue, struct attempt *attempt)
{
    AUTO(record) record = {0};
    if (!record_read(record_of(attempt), &record) && is_shortage(errno))
        return false;
    compare_with_record(queue, attempt, &record);
    /* A request that was refused must not get a second chance: its user may have been told. */
    FOR_EACH(update, &record.updates)
        attempt->update.number =
            are_equal(*update, stored_terms(queue, attempt)) ? update->number : 0;
    return true;
}

/* Ends the update, with the row saying what the keeper enforces. */
static void settle(struct queue *queue, struct attempt *attempt, const struct record *record)
{
    struct update_request enforced = enforced_terms(record);
    AUTO(job) job = {0};
    AUTO(lane) lane = {0};
    attempt->update.is_pending = false;
    queue->needs_pass = true;
    if (are_equal(stored_terms(queue, attempt), enforced) ||
        !job_load(&queue->store, attempt->job, &job))
        return;
    lane_load(&queue->store, job.lane, &lane);
    if (!attempt->kind)
        lane.gpu_mem_mib = attempt->demand.gpu_mem_mib = enforced.lot_mib;
    job.lane = lane_find(&queue->store, &lane);
    job.time_seconds = enforced.time_seconds;
    job_save(&queue->store, &job);
}

void running_update_conclude(struct queue *queue, struct attempt *attempt,
                             const struct record *record)
{
    /* A job that never began goes back to the queue, and keeps the change. */
    if (attempt->update.is_pending && record->outcome.started_ms)
        settle(queue, attempt, record);
}

static void follow(struct queue *queue, struct attempt *attempt)
{
    AUTO(record) record = {0};
    AUTO(error) ignored = {0}; /* it is tried again until the attempt ends */
    if (!attempt_find_record(attempt) || !record_read(record_of(attempt), &record) ||
        !record.outcome.job_pid || record.outcome.state)
        return;
    if (!attempt->update.number) {
        struct update_request request = stored_terms(queue, attempt);
        request.number = last_number(&record) + 1;
        if (queue->store.failure.message ||
            !record_append_update(record_of(attempt), request, &ignored))
            return;
        attempt->update.number = request.number;
    }
    if (update_last_answered(&record.outcome.update) >= attempt->update.number)
        settle(queue, attempt, &record);
    else
        keeper_signal_request(&record.outcome);
}

static int64_t check_due_ms(const struct attempt *attempt)
{
    bool is_pending = attempt->phase != CONCLUDED && attempt->update.is_pending;
    return is_pending ? attempt->update.check_due_ms : NO_DEADLINE;
}

void running_updates_check(struct queue *queue)
{
    for (size_t i = 0; queue->attempts.any_update && i < queue->attempts.count; i++) {
        struct attempt *attempt = &queue->attempts.items[i];
        if (monotonic_ms() < check_due_ms(attempt))
            continue;
        follow(queue, attempt);
        attempt->update.check_due_ms = monotonic_ms() + POLL_MS;
    }
}

int64_t running_updates_deadline(const struct attempts *attempts)
{
    int64_t due = NO_DEADLINE;
    for (size_t i = 0; attempts->any_update && i < attempts->count; i++)
        due = smaller(due, check_due_ms(&attempts->items[i]));
    return due;
}
