#include "queue/daemon/followers.h"

#include <inttypes.h>

#include "queue/daemon/dependencies.h"
#include "queue/daemon/ending.h"
#include "queue/store/events.h"

enum {
    MOST_RANGES = 8
};

static bool depends_on(const struct resolved_spec *resolved, const struct id_ranges *ids)
{
    AUTO(id_ranges) shared = {0};
    FOR_EACH(condition, &resolved->conditions)
        id_ranges_split(&condition->jobs, ids, &shared, NULL);
    return shared.count;
}

static void leave_cancelled(struct followers *followers, int64_t id, const char *why)
{
    id_ranges_add(&followers->left, id, id);
    if (!followers->why_left)
        followers->why_left = text_copy(why);
}

static void examine(struct followers *followers, int64_t id)
{
    struct store *store = &followers->queue->store;
    AUTO(job) job = {0};
    AUTO(job) trial = {0};
    AUTO(resolved_spec) resolved = {0};
    job_load(store, id, &job);
    resolved_spec_load(store, job.spec, &resolved);
    if (!depends_on(&resolved, &followers->requeued))
        return;
    /* Decide on a copy first. Cancelling the job a second time would run its hooks again. */
    job_load(store, id, &trial);
    trial.state = JOB_PENDING;
    dependencies_decide(store, &trial, &resolved);
    if (job.owner != followers->asker && followers->asker != 0) {
        leave_cancelled(followers, id, "it is another user's");
    } else if (trial.state == JOB_CANCELLED) {
        leave_cancelled(followers, id, trial.outcome.reason);
        text_replace(&job.outcome.reason, text_copy(trial.outcome.reason));
        job_save(store, &job);
    } else if (--followers->room < 0) {
        leave_cancelled(followers, id, "you have as many jobs queued as max_queued allows");
    } else {
        bool was_held = events_previous_state(store, id) == JOB_HELD;
        job_requeue(followers->queue, &job);
        if (was_held) {
            job.state = JOB_HELD;
            job_save(store, &job);
        }
        id_ranges_add(&followers->requeued, id, id);
        id_ranges_add(&followers->revived, id, id);
    }
}

/* Jobs depend only on earlier ones, so one ascending pass follows every chain. */
static void examine_below(struct followers *followers, int64_t end)
{
    for (int64_t id = followers->examined_id;
         followers->requeued.count &&
         (id = SQL_VALUE(&followers->queue->store,
                         "SELECT id FROM jobs INDEXED BY jobs_unsuccessful WHERE " IS_UNSUCCESSFUL
                         " AND id > ? AND id < ? AND ender = ? ORDER BY id LIMIT 1",
                         id, end, ENDED_BY_DEPENDENCY));)
        examine(followers, id);
    followers->examined_id = end;
}

void followers_before_retry(struct followers *followers, int64_t id)
{
    examine_below(followers, id);
    id_ranges_add(&followers->requeued, id, id);
}

void followers_finish(struct followers *followers, struct answer *answer)
{
    examine_below(followers, INT64_MAX);
    FOR_EACH(range, &followers->revived)
        id_ranges_add(&answer->ids, range->first, range->last);
    id_ranges_tidy(&answer->ids);
    AUTO_FREE char *revived = id_ranges_describe(&followers->revived, MOST_RANGES);
    AUTO_FREE char *left = id_ranges_describe(&followers->left, MOST_RANGES);
    if (followers->revived.count)
        strings_take(&answer->notes,
                     text_format("brought back what was cancelled for depending on a retried job: "
                                 "%s",
                                 revived));
    if (followers->left.count)
        strings_take(&answer->notes,
                     text_format("still cancelled: %s (job %" PRId64 " because %s)", left,
                                 followers->left.items[0].first, followers->why_left));
}

void followers_free(struct followers *followers)
{
    id_ranges_free(&followers->requeued);
    id_ranges_free(&followers->revived);
    id_ranges_free(&followers->left);
    free(followers->why_left);
}
