#include "queue/daemon/submit.h"

#include <inttypes.h>

#include "base/clock.h"
#include "core/job/array.h"
#include "core/job/kind.h"
#include "core/job/units.h"
#include "node/keeper/launch.h"
#include "node/machine/limits.h"
#include "queue/daemon/auto_sizes.h"
#include "queue/daemon/dependencies.h"
#include "queue/daemon/find.h"
#include "queue/daemon/validate.h"
#include "queue/daemon/wait_scope.h"
#include "queue/store/batch_counts.h"
#include "queue/store/events.h"
#include "queue/store/job_ids.h"

struct submit_state {
    struct queue *queue;
    struct store *store;
    const struct batch *batch;
    int64_t context;
    int64_t earlier_id, last_id; /* the last before the batch, and the last so far */
    int64_t owner, room;
    int64_t now_ms;
    struct id_ranges unsatisfiable;
    struct kinds kinds;
    const struct question *question;
};

static bool resolve_spec(const struct submit_state *submit, const struct job_spec *spec,
                         const struct array *array, struct resolved_spec *resolved,
                         struct error *err)
{
    resolved->any_one = spec->after_any_one;
    pack_copy(job_values_fields, &spec->values, &resolved->values);
    pack_copy(hooks_fields, &submit->batch->hooks, &resolved->hooks);
    if (resolved->hooks.batch)
        resolved->batch = (struct id_range){
            submit->earlier_id + 1,
            submit->earlier_id + smaller(larger(submit->batch->task_count, 1), MOST_JOBS_A_SUBMIT)};
    resolved->array = array_shape_of(array);
    FOR_EACH(dependency, &spec->after) {
        struct condition *condition = LIST_ADD(&resolved->conditions);
        *condition = (struct condition){
            dependency->kind, larger(smaller(dependency->delay_seconds, LONGEST_SECONDS), 0)};
        AUTO(strings) selectors = {0};
        if (dependency->jobs)
            selectors_split(&selectors, dependency->jobs);
        AUTO(id_ranges) own = {0};
        wait_scope_unreported(submit->store, submit->question, &own);
        if (!find_selected(submit->store, &selectors,
                           (struct search){submit->earlier_id, submit->owner, true, &own},
                           &condition->jobs, err))
            return error_context(err, "a dependency of %s",
                                 spec->script_path ? spec->script_path : spec->name);
    }
    return true;
}

static void add_task(struct submit_state *submit, struct job job,
                     const struct resolved_spec *resolved)
{
    job.id = ++submit->last_id;
    dependencies_decide(submit->store, &job, resolved);
    /* It is cancelled once the batch is in, since a hook takes the next id. */
    if (job.state == JOB_CANCELLED) {
        outcome_free(&job.outcome);
        id_ranges_add(&submit->unsatisfiable, job.id, job.id);
        job.state = JOB_PENDING;
        job.blocked = BLOCKED_BY_JOBS;
    }
    job_insert(submit->store, &job);
}

static int64_t cancel_unsatisfiable(struct submit_state *submit)
{
    int64_t count = 0;
    FOR_EACH(range, &submit->unsatisfiable)
        for (int64_t id = range->first; id <= range->last; id++)
            if (dependencies_reconsider(submit->store, id)) {
                dependencies_after_change(submit->store, id);
                count++;
            }
    return count;
}

static void submit_state_free(struct submit_state *submit)
{
    id_ranges_free(&submit->unsatisfiable);
}

/* A command checks these too, but the daemon cannot count on having been asked by one. */
static bool refuse_count(struct error *err)
{
    return error_set(err, "one submit takes at most %d jobs; do it in parts", MOST_JOBS_A_SUBMIT);
}

static bool add_job(struct submit_state *submit, const struct batch_job *given, struct error *err)
{
    AUTO(job_spec) spec = {0};
    AUTO(array) array = {0};
    AUTO(resolved_spec) resolved = {0};
    if (!validate_size(given->spec.size, err) ||
        !unpack(job_spec_fields, given->spec.data, given->spec.size, &spec, err) ||
        !validate_name(spec.name, err) || !validate_request(&spec.request, err) ||
        !job_values_check(&spec.values, err) ||
        (spec.array && !array_parse(spec.array, &array, err)) ||
        !resolve_spec(submit, &spec, &array, &resolved, err))
        return false;
    const struct request *request = &spec.request;
    int64_t array_id = array.count ? submit->last_id + 1 : 0;
    AUTO(lane) lane = {
        .gpus = request->gpus,
        .cpus = request->cpus,
        .mem_mib = request->mem_mib,
        .max_per_gpu = request->max_per_gpu,
        .array_id = array.at_once ? array_id : 0,
        .at_once = array.at_once,
        .allowed = text_copy(given->gpus ? given->gpus : or_empty(submit->batch->gpus)),
        .owner = submit->owner,
    };
    const char *directory = submit->batch->context.directory;
    auto_size_choose_lane(&lane, request->gpu_mem_mib, &spec, directory);
    if (lane.kind)
        lane.kind = kind_in_batch(&submit->kinds, lane.kind, directory, lane.owner);
    if (submit->queue->is_system &&
        (!validate_lane(submit->queue, &lane, err) ||
         !limits_check_request(&submit->queue->machine, submit->owner, request, err)))
        return error_context(err, "%s", spec.name);
    if (submit->last_id - submit->earlier_id + larger((int64_t)array.count, 1) > MOST_JOBS_A_SUBMIT)
        return refuse_count(err);
    if ((submit->room -= larger((int64_t)array.count, 1)) < 0)
        return queue_full_error(submit->queue, submit->owner, err);
    struct job job = {
        .lane = lane_find(submit->store, &lane),
        .state = spec.hold ? JOB_HELD : JOB_PENDING,
        .rank = -request->priority,
        .time_seconds = request->time_seconds,
        .retries = request->retries,
        .retries_left = request->retries,
        .begin_ms = spec.begin_ms,
        .spec = spec_save(submit->store, submit->context, &resolved, &given->spec),
        .array_id = array_id,
        .submitted_ms = submit->now_ms,
        .name = spec.name,
        .owner = submit->owner,
        .batch = submit->earlier_id + 1,
    };
    if (!array.count)
        add_task(submit, job, &resolved);
    FOR_EACH(index, &array) {
        job.array_index = *index;
        add_task(submit, job, &resolved);
    }
    return true;
}

/* The client then starts a daemon of its own, which adopts the running jobs. */
static bool ask_for_new_daemon(struct answer *answer)
{
    answer->ask_again = true;
    return true;
}

static bool serves_other_devices(struct queue *queue, struct answer *answer, struct error *err)
{
    if (!queue->attempts.count && !queue->is_system)
        return ask_for_new_daemon(answer);
    return error_set(err,
                     "this queue is running jobs on the GPUs in %s; for others, set GPULOT_HOME to "
                     "another directory",
                     queue->machine.settings.device_dir);
}

/* Takes the settings of the submit. While jobs are unfinished, CPUs and memory are only raised, so
 * that those jobs still fit. */
static void adopt_settings(struct queue *queue, const struct batch *batch, bool was_empty)
{
    struct settings *settings = &queue->machine.settings;
    settings->cpus = larger(batch->cpus, was_empty ? 1 : settings->cpus);
    settings->mem_mib = larger(batch->mem_mib, was_empty ? 0 : settings->mem_mib);
    settings->kill_grace_seconds = batch->kill_grace_seconds;
    SQL_VALUE(&queue->store, "INSERT OR REPLACE INTO settings VALUES (1, ?, ?, ?)", settings->cpus,
              settings->mem_mib, settings->kill_grace_seconds);
}

void submit_restore_settings(struct queue *queue)
{
    struct settings *settings = &queue->machine.settings;
    sqlite3_stmt *row =
        SQL(&queue->store, "SELECT cpus, mem_mib, kill_grace_seconds FROM settings");
    if (!store_row(&queue->store, row))
        return;
    settings->cpus = sqlite3_column_int64(row, 0);
    settings->mem_mib = sqlite3_column_int64(row, 1);
    settings->kill_grace_seconds = sqlite3_column_int64(row, 2);
}

bool answer_submit(struct queue *queue, const struct strings *warnings,
                   const struct question *question, struct answer *answer, struct error *err)
{
    const struct batch *batch = &question->batch;
    if (!text_equal(batch->device_dir, queue->machine.settings.device_dir))
        return serves_other_devices(queue, answer, err);
    /* Whichever command started this daemon may have been niced, or under tighter limits. */
    if (!queue->is_system && !question->is_repeated && !context_is_within_reach(&batch->context))
        return ask_for_new_daemon(answer);
    if (!batch->jobs.size || !batch->context.directory || !batch->context.user)
        return error_set(err, "the batch is malformed");
    if (!validate_size(pack_footprint(context_fields, &batch->context), err))
        return false;
    struct store *store = &queue->store;
    bool was_empty =
        !SQL_VALUE(store, "SELECT 1 FROM jobs INDEXED BY jobs_unfinished WHERE " IS_UNFINISHED);
    int64_t room = queue_room_for_user(queue, question->asker);
    int64_t count = larger(smaller(batch->task_count, smaller(room, MOST_JOBS_A_SUBMIT)), 1);
    int64_t last_id = job_ids_next(store, count, err) - 1;
    if (last_id < 0)
        return false;
    AUTO(submit_state) submit = {queue,           store,
                                 batch,           context_save(store, &batch->context),
                                 last_id,         last_id,
                                 question->asker, room,
                                 wall_ms(),       .question = question};
    for (size_t offset = 0; offset < batch->jobs.size;) {
        AUTO(batch_job) job = {0};
        if (!unpack_from_run(batch_job_fields, &batch->jobs, &offset, &job, err) ||
            !add_job(&submit, &job, err))
            return false;
    }
    if (submit.last_id - last_id > count)
        return error_set(err, "the batch is malformed: it has more jobs than it says");
    id_ranges_add(&answer->ids, last_id + 1, submit.last_id);
    batch_counts_add(store, last_id + 1, submit.last_id);
    events_add_submitted(store, last_id + 1, submit.last_id);
    wait_scope_add(store, question, &answer->ids);
    int64_t unsatisfiable = cancel_unsatisfiable(&submit);
    if (unsatisfiable)
        strings_take(&answer->notes,
                     text_format("%" PRId64
                                 " job%s cancelled at once: a dependency can never be met",
                                 unsatisfiable, unsatisfiable == 1 ? " was" : "s were"));
    FOR_EACH(warning, warnings)
        strings_add(&answer->notes, *warning);
    if (!queue->is_system)
        adopt_settings(queue, batch, was_empty);
    queue->needs_pass = true;
    return true;
}
