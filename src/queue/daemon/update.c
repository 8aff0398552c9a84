#include "queue/daemon/update.h"

#include <inttypes.h>

#include "base/clock.h"
#include "core/job/units.h"
#include "node/keeper/spec_check.h"
#include "node/keeper/update_check.h"
#include "node/machine/allowed_gpus.h"
#include "node/machine/gpu_types.h"
#include "node/machine/limits.h"
#include "nvidia/mps/control.h"
#include "queue/daemon/assign_request.h"
#include "queue/daemon/demand.h"
#include "queue/daemon/dependencies.h"
#include "queue/daemon/fairshare.h"
#include "queue/daemon/find.h"
#include "queue/daemon/launch.h"
#include "queue/daemon/running_update.h"
#include "queue/daemon/suspend.h"
#include "queue/daemon/update_spec.h"
#include "queue/daemon/validate.h"

enum {
    MOST_OPTIONS = 1000
};

/* What one update carries from job to job. */
struct updater {
    struct queue *queue;
    int64_t asker;
    const struct job_update *update;
    struct request changes; /* UNSET where there is none */
    int64_t front_rank;     /* for `first`: the rank that is ahead of all other waiting jobs */
    int64_t latest_array;   /* the last whose `at_once` was set */
    int64_t others, finished, running; /* how many jobs were skipped for being these */
    struct updated_spec updated;
    const struct queue_scheduler *scheduler;
    struct update_room room;
    struct id_ranges changed_running; /* the running jobs whose rows it has changed */
};

static void updater_free(struct updater *updater)
{
    updated_spec_free(&updater->updated);
    update_room_free(&updater->room);
    id_ranges_free(&updater->changed_running);
}

static bool change_request(const struct updater *updater, struct request *request,
                           struct error *err)
{
    return update_change_request(request, &updater->changes, updater->update->add_seconds,
                                 updater->queue->machine.settings.default_gpu_mem_mib, err);
}

/* A change of priority or retries alone is not checked against the machine and the limits. */
static bool store_request(struct queue *queue, struct job *job, struct lane *lane,
                          struct request before, const struct request *after, bool has_new_cards,
                          struct error *err)
{
    job->retries_left = larger(job->retries_left + after->retries - before.retries, 0);
    job->retries = before.retries = after->retries;
    job->rank = -(before.priority = after->priority);
    return (!has_new_cards && memcmp(&before, after, sizeof before) == 0) ||
           job_assign_request(queue, job, lane, after, err);
}

static bool choose_cards(const struct updater *updater, struct lane *lane, struct error *err)
{
    const struct job_spec *spec = &updater->updated.spec;
    struct machine *machine = &updater->queue->machine;
    refresh_known_cards(machine);
    card_set cards = cards_from_uuids(&machine->sample, updater->update->gpus);
    if (!cards_keep_named(&machine->sample, spec->gpu_ids, &cards, err))
        return false;
    cards = cards_for_job(&machine->sample, machine->settings.gpu_types, cards, spec);
    text_replace(&lane->allowed, cards_to_uuids(&machine->sample, cards));
    return cards || !spec->gpu_type ||
           error_set(err, "none of the GPUs that it may use is of type '%s'", spec->gpu_type);
}

static bool update_waiting(struct updater *updater, struct job *job, struct error *err)
{
    struct store *store = &updater->queue->store;
    const struct job_update *update = updater->update;
    AUTO(lane) lane = {0};
    lane_load(store, job->lane, &lane);
    struct request before = job_request(job, &lane), after = before;
    if (!update_spec(store, update, &updater->updated, job, err) ||
        !change_request(updater, &after, err))
        return false;
    struct job_spec spec = updater->updated.spec; /* a shallow copy, for its request */
    if (spec.mps)
        after.max_per_gpu = tighter_limit(after.max_per_gpu, MPS_MOST_CLIENTS);
    if (update->first)
        after.priority = larger(after.priority, -updater->front_rank);
    spec.request = after;
    bool has_new_cards = after.gpus && update->gpus &&
                         (!before.gpus || update_has_option(update, "gpu-type") ||
                          update_has_option(update, "gpu-id"));
    if (after.gpu_mem_mib != before.gpu_mem_mib)
        auto_size_choose_lane(&lane, after.gpu_mem_mib, &spec, updater->updated.context.directory);
    if (!job_spec_check_options(&spec, err) ||
        (has_new_cards && !choose_cards(updater, &lane, err)) ||
        !store_request(updater->queue, job, &lane, before, &after, has_new_cards, err))
        return false;
    job_save(store, job);
    if (update_has_option(update, "name")) /* others may have waited for its old name */
        dependencies_after_change(store, job->id);
    return true;
}

/* Returns the name of an option of the update that cannot apply to a running job, or NULL. */
static char *option_for_waiting_jobs(const struct job_update *update)
{
    static const char *const allowed[] = {
        "time=", "gpu-mem=", "priority=", "retries=", "idle=", "on-idle="};
    FOR_EACH(option, &update->options) {
        size_t i = 0;
        while (i < COUNT(allowed) && !text_after(*option, allowed[i]))
            i++;
        if (i == COUNT(allowed))
            return text_slice(*option, strcspn(*option, "="));
    }
    return text_copy(update->sets_begin          ? "begin"
                     : update->drops_after       ? "no-after"
                     : update->drops_mps         ? "no-mps"
                     : update->drops_preemptible ? "no-preemptible"
                     : update->on_end            ? "on-end"
                                                 : NULL);
}

static void reserve_for_user(struct update_room *room, const struct queue_scheduler *scheduler,
                             int64_t owner)
{
    struct queue *queue = scheduler->queue;
    AUTO(lane) lane = {.owner = owner};
    for (int count = 0; count < MOST_RESERVING_LANES && lane_next(&queue->store, &lane); count++) {
        if (array_is_throttled(lane.at_once, attempts_in_array(&queue->attempts, lane.array_id)))
            continue;
        struct demand demand = demand_of_head(scheduler->health, &lane);
        auto_size_demand(queue, &lane, &room->survey.room, &demand);
        if (fairshare_limit_reached(queue, &demand))
            return;
        update_room_reserve(room, &demand);
    }
}

static void reserve_for_other_users(struct update_room *room)
{
    const struct updater *updater = room->context;
    AUTO(pass_users) users = {0};
    fairshare_list_users(updater->queue, &users);
    FOR_EACH(user, &users)
        if (user->owner != updater->asker)
            reserve_for_user(room, updater->scheduler, user->owner);
}

/* Checks a change that the job's keeper would have to make. */
static bool check_with_keeper(struct updater *updater, struct attempt *attempt,
                              const struct request *before, const struct request *after,
                              struct error *err)
{
    AUTO(record) record = {0};
    if (!attempt_find_record(attempt) || !record_read(record_of(attempt), &record))
        return error_system(err, "cannot read %s", attempt->record_path);
    if (!record.launch.takes_updates)
        return error_set(err, "it was started by an older gpulot, which cannot change it");
    if (suspension_is_on(&record.outcome.suspension) || suspend_is_changing(&attempt->suspend))
        return error_set(err,
                         "it is suspended; its time and its lot can change once it runs again");
    struct queue *queue = updater->queue;
    struct running_change change = {
        &attempt->lot, uid_of_owner(attempt->owner),
        attempt->kind ? attempt->demand.gpu_mem_mib : before->gpu_mem_mib, before, after};
    int64_t more_mib = after->gpu_mem_mib - before->gpu_mem_mib;
    if (more_mib)
        refresh_known_cards(&queue->machine);
    if (!update_check_running(&queue->machine, &record.outcome, &change, err))
        return false;
    const char *limit =
        more_mib ? fairshare_take_growth(queue, attempt->owner, attempt->demand.gpus, more_mib)
                 : NULL;
    if (limit)
        return error_set(err, "a larger lot would take its user past the %s limit", limit);
    return update_room_take(&updater->room, &change, err);
}

static bool update_running(struct updater *updater, struct job *job, struct answer *answer,
                           struct error *err)
{
    struct queue *queue = updater->queue;
    struct attempt *attempt = attempt_of(&queue->attempts, job->id);
    AUTO_FREE char *option = option_for_waiting_jobs(updater->update);
    if (option)
        return error_set(err,
                         "it has started, so --%s cannot change; with --waiting, such jobs are "
                         "left out",
                         option);
    if (updater->update->variables.count)
        return error_set(err, "it has started, so its environment cannot change");
    if (updater->update->comment &&
        !update_spec(&queue->store, updater->update, &updater->updated, job, err))
        return false;
    AUTO(lane) lane = {0};
    AUTO(launch) launch = {0};
    bool has_new_policy =
        update_has_option(updater->update, "idle") || update_has_option(updater->update, "on-idle");
    if (has_new_policy && !update_spec(&queue->store, updater->update, &updater->updated, job, err))
        return false;
    lane_load(&queue->store, job->lane, &lane);
    launch_load(&queue->store, &queue->machine.home, job, &lane, &launch);
    struct request before = launch.spec.request, *after = &launch.spec.request;
    if (!change_request(updater, after, err) || !job_spec_check_options(&launch.spec, err))
        return false;
    bool has_new_lot = after->gpu_mem_mib != before.gpu_mem_mib;
    bool needs_keeper = has_new_lot || has_new_policy || after->time_seconds != before.time_seconds;
    if (needs_keeper && !check_with_keeper(updater, attempt, &before, after, err))
        return false;
    if (has_new_lot)
        lane.gpu_mem_mib = after->gpu_mem_mib;
    if (!store_request(queue, job, &lane, before, after, false, err))
        return false;
    job_save(&queue->store, job);
    id_ranges_add(&updater->changed_running, job->id, job->id);
    if (needs_keeper || attempt->update.is_pending)
        *LIST_ADD(&answer->jobs) =
            (struct job_view){.id = job->id, .request = *after, .attempt = job->attempt};
    return true;
}

/* An array with a limit has lanes of its own. Its finished tasks move too, for a later retry. */
static void set_at_once(struct store *store, int64_t array_id, int64_t at_once)
{
    AUTO(id_ranges) lanes = {0};
    sqlite3_stmt *rows =
        SQL(store, "SELECT DISTINCT lane FROM jobs WHERE array_id > 0 AND array_id = ?", array_id);
    while (store_row(store, rows))
        *LIST_ADD(&lanes) = (struct id_range){sqlite3_column_int64(rows, 0)};
    FOR_EACH(old, &lanes) {
        AUTO(lane) lane = {0};
        lane_load(store, old->first, &lane);
        lane.array_id = at_once ? array_id : 0;
        lane.at_once = at_once;
        int64_t id = lane_find(store, &lane);
        SQL_VALUE(store, "UPDATE lanes SET at_once = ? WHERE id = ?", at_once, id);
        if (id != old->first)
            SQL_VALUE(store,
                      "UPDATE jobs SET lane = ? WHERE array_id > 0 AND array_id = ? AND +lane = ?",
                      id, array_id, old->first);
    }
}

static bool changes_each_job(const struct job_update *update)
{
    return update->options.count || update->add_seconds || update->sets_begin ||
           update->drops_after || update->drops_mps || update->drops_preemptible ||
           update->on_end || update->comment || update->variables.count;
}

static bool update_job(struct updater *updater, int64_t id, struct answer *answer,
                       struct error *err)
{
    struct queue *queue = updater->queue;
    const struct job_update *update = updater->update;
    AUTO(job) job = {0};
    if (!job_load(&queue->store, id, &job))
        return true;
    if (job.owner != updater->asker && updater->asker != 0) {
        updater->others++;
        return true;
    }
    /* Any task stands for its array, so that the id that `submit` printed first always works. */
    if (update->sets_at_once && job.array_id != updater->latest_array && job.array_id) {
        set_at_once(&queue->store, updater->latest_array = job.array_id, update->at_once);
        job.lane = SQL_VALUE(&queue->store, "SELECT lane FROM jobs WHERE id = ?", id);
    }
    bool is_under_way = job_is_under_way(job.state);
    bool has_ended = job_has_finished(job.state) ||
                     (is_under_way && (job.ender || !attempt_of(&queue->attempts, id)));
    if (update->sets_at_once && !job.array_id && !has_ended)
        return error_set(err, "it is not a task of an array, so --at-once has no meaning for it");
    if (has_ended || (is_under_way && (update->only_waiting || !changes_each_job(update)))) {
        if (update->sets_at_once && job.array_id)
            id_ranges_add(&answer->ids, id, id);
        else
            (*(has_ended ? &updater->finished : &updater->running))++;
        return true;
    }
    id_ranges_add(&answer->ids, id, id);
    return is_under_way ? update_running(updater, &job, answer, err)
                        : update_waiting(updater, &job, err);
}

/* Hooks have the highest priority there is, and stay ahead. */
static int64_t rank_ahead_of_others(struct store *store, const struct id_ranges *chosen,
                                    int64_t asker)
{
    AUTO(id_ranges) others = {0};
    id_ranges_split(&(struct id_ranges){&(struct id_range){1, INT64_MAX - 1}, 1}, chosen, NULL,
                    &others);
    int64_t rank = INT32_MAX;
    FOR_EACH(range, &others)
        rank = smaller(
            rank,
            SQL_VALUE(store,
                      "SELECT coalesce(min(rank) - 1, ?1) FROM jobs INDEXED BY jobs_unfinished"
                      " WHERE " IS_UNFINISHED " AND id BETWEEN ?2 AND ?3 AND " IS_WAITING
                      " AND ?4 IN (0, owner) AND rank > -?1",
                      INT32_MAX, range->first, range->last, asker));
    return rank;
}

/* Says why jobs were left out: in notes, or as an error if that leaves none. */
static bool explain_skipped(const struct updater *updater, struct answer *answer, struct error *err)
{
    const struct {
        int64_t count;
        const char *of_one, *of_several;
    } kinds[] = {
        {updater->others, "is another user's", "are other users'"},
        {updater->running, "has started", "have started"},
        {updater->finished, "has ended; `gpulot retry` takes a new request",
         "have ended; `gpulot retry` takes a new request"},
    };
    AUTO(strings) reasons = {0};
    for (size_t i = 0; i < COUNT(kinds); i++)
        if (kinds[i].count)
            strings_take(&reasons,
                         text_format("%" PRId64 " job%s %s", kinds[i].count, plural(kinds[i].count),
                                     kinds[i].count == 1 ? kinds[i].of_one : kinds[i].of_several));
    AUTO_FREE char *text = strings_join(&reasons, ", and ");
    if (!answer->ids.count)
        return error_set(err, "nothing to update: %s",
                         reasons.count ? text : "no job is waiting or running");
    if (reasons.count)
        strings_take(&answer->notes, text_format("left out: %s", text));
    return true;
}

static bool update_all(struct updater *updater, const struct id_ranges *chosen,
                       struct answer *answer, struct error *err)
{
    FOR_EACH(range, chosen)
        for (int64_t id = range->first; id <= range->last; id++)
            if (!update_job(updater, id, answer, err))
                return error_context(err, "nothing was changed: job %" PRId64, id);
    return explain_skipped(updater, answer, err);
}

bool answer_update(const struct queue_scheduler *scheduler, const struct question *question,
                   struct answer *answer, struct error *err)
{
    struct queue *queue = scheduler->queue;
    const struct job_update *update = &question->update;
    AUTO(job_spec) given = {.request = request_unset()};
    AUTO(id_ranges) chosen = {0};
    if (update->at_once < 0 || update->at_once > INT32_MAX || update->begin_ms < 0)
        return error_set(err, "the request is malformed");
    if (update->options.count + update->variables.count > MOST_OPTIONS)
        return error_set(err, "an update takes at most %d options", MOST_OPTIONS);
    if (!update_apply_options(update, &given, err) ||
        !find_asked(&queue->store, question, INT64_MAX, &chosen, err))
        return false;
    AUTO(updater) updater = {queue, question->asker, update, given.request, .scheduler = scheduler};
    updater.room = (struct update_room){&queue->machine, &scheduler->waitlist,
                                        queue->is_system && question->asker == 0,
                                        reserve_for_other_users, &updater};
    if (update->first)
        updater.front_rank = rank_ahead_of_others(&queue->store, &chosen, question->asker);
    fairshare_read_holdings(queue);
    queue->needs_pass = true; /* which also reads the holdings again */
    if (!update_all(&updater, &chosen, answer, err)) {
        answer_free(answer);
        return false;
    }
    FOR_EACH(range, &updater.changed_running)
        for (int64_t id = range->first; id <= range->last; id++)
            running_update_begin(queue, attempt_of(&queue->attempts, id));
    return true;
}
