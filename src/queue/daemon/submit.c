#include "queue/daemon/submit.h"

#include <inttypes.h>

#include "base/clock.h"
#include "core/job/array.h"
#include "core/job/kind.h"
#include "core/job/units.h"
#include "queue/daemon/auto_sizes.h"
#include "queue/daemon/dependencies.h"
#include "queue/daemon/find.h"
#include "queue/daemon/validate.h"
#include "queue/store/batch_counts.h"
#include "queue/store/events.h"

enum {
    LARGEST_JOB_BYTES = 16 << 20 /* both together must fit a keeper's record */
};

struct intake {
    struct queue *queue;
    struct store *store;
    const struct batch *batch;
    int64_t context;
    int64_t earlier_id, last_id; /* the last before the batch, and the last so far */
    int64_t owner, room;
    int64_t now_ms;
    struct id_ranges doomed;
    struct kinds kinds;
};

static bool resolve_terms(const struct intake *intake, const struct job_spec *spec,
                          const struct array *array, struct terms *terms, struct error *err)
{
    terms->any_one = spec->after_any_one;
    pack_copy(hooks_fields, &intake->batch->hooks, &terms->hooks);
    if (terms->hooks.batch)
        terms->batch = (struct id_range){
            intake->earlier_id + 1,
            intake->earlier_id + smaller(larger(intake->batch->task_count, 1), MOST_JOBS_A_SUBMIT)};
    if (array->count)
        terms->array = (struct array_shape){(int64_t)array->count, array->items[0],
                                            array->items[array->count - 1], array->step};
    FOR_EACH(dependency, &spec->after) {
        struct condition *condition = LIST_ADD(&terms->conditions);
        *condition = (struct condition){
            dependency->kind, larger(smaller(dependency->delay_seconds, LONGEST_SECONDS), 0)};
        AUTO(strings) selectors = {0};
        if (dependency->jobs)
            selectors_split(&selectors, dependency->jobs);
        if (!find_selected(intake->store, &selectors,
                           (struct search){intake->earlier_id, intake->owner, true},
                           &condition->jobs, err))
            return error_context(err, "%s cannot follow it",
                                 spec->script_path ? spec->script_path : spec->name);
    }
    return true;
}

static void add_task(struct intake *intake, struct job job, const struct terms *terms)
{
    job.id = ++intake->last_id;
    dependencies_decide(intake->store, &job, terms);
    /* It is cancelled once the batch is in, since a hook takes the next id. */
    if (job.state == JOB_CANCELLED) {
        outcome_free(&job.outcome);
        id_ranges_add(&intake->doomed, job.id, job.id);
        job.state = JOB_PENDING;
        job.blocked = BLOCKED_BY_JOBS;
    }
    job_insert(intake->store, &job);
}

static int64_t cancel_doomed(struct intake *intake)
{
    int64_t count = 0;
    FOR_EACH(range, &intake->doomed)
        for (int64_t id = range->first; id <= range->last; id++)
            if (dependencies_reconsider(intake->store, id)) {
                dependencies_after_change(intake->store, id);
                count++;
            }
    return count;
}

static void intake_free(struct intake *intake)
{
    id_ranges_free(&intake->doomed);
}

/* A command checks these too, but the daemon cannot count on having been asked by one. */
static bool refuse_count(struct error *err)
{
    return error_set(err, "one submit takes at most %d jobs; do it in parts", MOST_JOBS_A_SUBMIT);
}

static bool validate_size(size_t bytes, struct error *err)
{
    return bytes <= LARGEST_JOB_BYTES ||
           error_set(err, "a job's command, or its environment, has at most %d MiB",
                     LARGEST_JOB_BYTES >> 20);
}

static bool add_job(struct intake *intake, const struct batch_job *given, struct error *err)
{
    AUTO(job_spec) spec = {0};
    AUTO(array) array = {0};
    AUTO(terms) terms = {0};
    if (!validate_size(given->spec.size, err) ||
        !unpack(job_spec_fields, given->spec.data, given->spec.size, &spec, err) ||
        !validate_name(spec.name, err) || !validate_request(&spec.request, err) ||
        (spec.array && !array_parse(spec.array, &array, err)) ||
        !resolve_terms(intake, &spec, &array, &terms, err))
        return false;
    const struct request *request = &spec.request;
    int64_t array_id = array.count ? intake->last_id + 1 : 0;
    AUTO(lane) lane = {
        .gpus = request->gpus,
        .cpus = request->cpus,
        .mem_mib = request->mem_mib,
        .max_per_gpu = request->max_per_gpu,
        .array_id = array.at_once ? array_id : 0,
        .at_once = array.at_once,
        .allowed = text_copy(given->gpus ? given->gpus : or_empty(intake->batch->gpus)),
        .owner = intake->owner,
    };
    const char *directory = intake->batch->context.directory;
    auto_size_choose_lane(&lane, request->gpu_mem_mib, &spec, directory);
    if (lane.kind)
        lane.kind = kind_in_batch(&intake->kinds, lane.kind, directory, lane.owner);
    if (intake->queue->is_system && !validate_lane(intake->queue, &lane, err))
        return error_context(err, "%s", spec.name);
    if (intake->last_id - intake->earlier_id + larger((int64_t)array.count, 1) > MOST_JOBS_A_SUBMIT)
        return refuse_count(err);
    if ((intake->room -= larger((int64_t)array.count, 1)) < 0)
        return queue_full_error(intake->queue, intake->owner, err);
    struct job job = {
        .lane = lane_find(intake->store, &lane),
        .state = spec.hold ? JOB_HELD : JOB_PENDING,
        .rank = -request->priority,
        .time_seconds = request->time_seconds,
        .retries = request->retries,
        .retries_left = request->retries,
        .begin_ms = spec.begin_ms,
        .spec = spec_save(intake->store, intake->context, &terms, &given->spec),
        .array_id = array_id,
        .submitted_ms = intake->now_ms,
        .name = spec.name,
        .owner = intake->owner,
        .batch = intake->earlier_id + 1,
    };
    if (!array.count)
        add_task(intake, job, &terms);
    FOR_EACH(index, &array) {
        job.array_index = *index;
        add_task(intake, job, &terms);
    }
    return true;
}

/* The client then starts a daemon of its own, which adopts the running jobs. */
static bool make_way(struct answer *answer)
{
    answer->ask_again = true;
    return true;
}

static bool serves_other_devices(struct queue *queue, struct answer *answer, struct error *err)
{
    if (!queue->attempts.count && !queue->is_system)
        return make_way(answer);
    return error_set(err,
                     "this queue is running jobs on the GPUs in %s; for others, set GPULOT_HOME to "
                     "another directory",
                     queue->machine.settings.device_dir);
}

/* While jobs are unfinished the host only grows, so that they all still fit. */
static void adopt_settings(struct queue *queue, const struct batch *batch, bool was_empty)
{
    struct settings *settings = &queue->machine.settings;
    settings->cpus = larger(batch->cpus, was_empty ? 1 : settings->cpus);
    settings->mem_mib = larger(batch->mem_mib, was_empty ? 0 : settings->mem_mib);
    settings->kill_grace_seconds = batch->kill_grace_seconds;
    SQL_VALUE(&queue->store, "INSERT OR REPLACE INTO settings VALUES (1, ?, ?, ?)", settings->cpus,
              settings->mem_mib, settings->kill_grace_seconds);
}

void submit_recall_settings(struct queue *queue)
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
        return make_way(answer);
    if (!batch->jobs.size || !batch->context.directory || !batch->context.user)
        return error_set(err, "the batch is malformed");
    if (!validate_size(pack_footprint(context_fields, &batch->context), err))
        return false;
    struct store *store = &queue->store;
    bool was_empty =
        !SQL_VALUE(store, "SELECT 1 FROM jobs INDEXED BY jobs_unfinished WHERE " IS_UNFINISHED);
    int64_t last_id = last_job_id(store);
    AUTO(intake) intake = {
        queue,    store,   batch,           context_save(store, &batch->context),
        last_id,  last_id, question->asker, queue_room_for_user(queue, question->asker),
        wall_ms()};
    for (size_t offset = 0; offset < batch->jobs.size;) {
        AUTO(batch_job) job = {0};
        if (!unpack_from_run(batch_job_fields, &batch->jobs, &offset, &job, err) ||
            !add_job(&intake, &job, err))
            return false;
    }
    id_ranges_add(&answer->ids, last_id + 1, intake.last_id);
    batch_counts_add(store, last_id + 1, intake.last_id);
    events_add_submitted(store, last_id + 1, intake.last_id);
    int64_t doomed = cancel_doomed(&intake);
    if (doomed)
        strings_take(&answer->notes,
                     text_format("%" PRId64
                                 " job%s cancelled at once: a dependency can never be met",
                                 doomed, doomed == 1 ? " was" : "s were"));
    FOR_EACH(warning, warnings)
        strings_add(&answer->notes, *warning);
    if (!queue->is_system)
        adopt_settings(queue, batch, was_empty);
    queue->needs_pass = true;
    return true;
}
