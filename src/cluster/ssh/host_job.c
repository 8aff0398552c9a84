#include "cluster/ssh/host_job.h"

#include "base/env.h"
#include "base/file.h"
#include "base/signals.h"
#include "cluster/ssh/host_queue.h"
#include "cluster/ssh/remote.h"
#include "core/job/array.h"

enum {
    LONGEST_TITLE_BYTES = 100,
    FIRST_ARRAY_ID = 100000000, /* above the ids of queues */
    ARRAY_IDS = 900000000
};

char *host_job_word(const struct job_progress *job)
{
    const struct spread_job *planned = job->job;
    AUTO_FREE char *start =
        text_slice(planned->title, strnlen(planned->title, LONGEST_TITLE_BYTES));
    AUTO_FREE char *title = remote_word(start);
    return text_format(ATTEMPT_NAME_FORMAT ",%" PRId64 ",%" PRId64 ",%s", (uint64_t)planned->key,
                       job->attempt.number + 1, planned->offset, planned->index, title);
}

bool host_job_parse(const char *word, struct attempt_entry *attempt, int64_t *offset,
                    int64_t *index)
{
    AUTO(strings) parts = {0};
    strings_split(&parts, word, ",");
    return parts.count >= 3 && text_equal(attempt_name_parse(parts.items[0], attempt), "") &&
           text_to_integer(parts.items[1], 0, INT64_MAX, offset) &&
           text_to_integer(parts.items[2], NO_ARRAY_TASK, LARGEST_ARRAY_INDEX, index);
}

/* Puts the array's id in place of each %A in a file name pattern. */
static void fill_in_array_id(char **pattern, int64_t id)
{
    if (!*pattern || strchr(*pattern, '\\')) /* a backslash turns every field off */
        return;
    struct buffer filled = {0};
    for (const char *at = *pattern; *at;) {
        size_t length = *at == '%' ? 1 + strspn(at + 1, "0123456789") : 0;
        if (length && at[length] == 'A')
            buffer_printf(&filled, "%" PRId64, id);
        else
            buffer_add(&filled, at, length + (at[length] != '\0'));
        at += length + (at[length] != '\0');
    }
    text_replace(pattern, buffer_take(&filled));
}

/* The queue gets an array of one task. The script must still see the whole array, with one id on
 * every host. */
static bool narrow_to_task(struct job_spec *spec, int64_t key, int64_t index, struct error *err)
{
    AUTO(array) array = {0};
    if (!array_parse(or_empty(spec->array), &array, err))
        return false;
    struct array_shape shape = array_shape_of(&array);
    int64_t id = FIRST_ARRAY_ID + (int64_t)((uint64_t)key % ARRAY_IDS);
    env_set_number(&spec->variables, "SLURM_ARRAY_JOB_ID", id);
    env_set_number(&spec->variables, "SLURM_ARRAY_TASK_COUNT", shape.count);
    env_set_number(&spec->variables, "SLURM_ARRAY_TASK_MIN", shape.min);
    env_set_number(&spec->variables, "SLURM_ARRAY_TASK_MAX", shape.max);
    env_set_number(&spec->variables, "SLURM_ARRAY_TASK_STEP", shape.step);
    fill_in_array_id(&spec->input, id);
    fill_in_array_id(&spec->output, id);
    fill_in_array_id(&spec->error, id);
    text_replace(&spec->array, text_format("%" PRId64, index));
    return true;
}

static bool add_held_job(struct host_queue *queue, int64_t offset, int64_t index, struct error *err)
{
    AUTO(spread_source) source = {0};
    AUTO(job_spec) spec = {0};
    if (!host_queue_begin(queue, err) || !host_queue_read_job(queue, offset, &source, &spec, err) ||
        (index != NO_ARRAY_TASK && !narrow_to_task(&spec, source.key, index, err)))
        return false;
    spec.hold = true;
    return submission_add(&queue->submission, &spec, err);
}

/* The job is queued held, then claimed, and only then released. Wherever this is cut short, a job
 * that can start has a claim that names it. */
static enum publish_result start(struct host_queue *queue, const struct attempt_entry *attempt,
                                 struct spread_claim *claim, struct error *err)
{
    const char *run = queue->plan.run;
    AUTO_FREE char *path = attempt_path(run, attempt, "");
    AUTO(answer) answer = {0};
    AUTO_CLOSE int lock = host_queue_lock(queue, err);
    if (lock < 0)
        return PUBLISH_FAILED;
    if (file_exists(path) || run_is_cancelled(run))
        return ALREADY_THERE;
    if (!submission_send(&queue->submission, &answer, err) || !answer.ids.count)
        return PUBLISH_FAILED;
    claim->id = answer.ids.items->first;
    if (!host_queue_ask(queue, ASK_LIST, claim->id, &answer, err) || !answer.jobs.count)
        return PUBLISH_FAILED;
    claim->submitted_ms = answer.jobs.items->submitted_ms;
    enum publish_result result = attempt_publish(run, attempt, "", spread_claim_fields, claim, err);
    enum verb verb = result == PUBLISHED ? ASK_RELEASE : ASK_CANCEL;
    return host_queue_ask(queue, verb, claim->id, &answer, err) ? result : PUBLISH_FAILED;
}

static int finish(struct host_queue *queue, const struct attempt_entry *attempt,
                  const struct spread_claim *claim, struct error *err)
{
    AUTO(id_ranges) ids = {0};
    AUTO(answer) answer = {0};
    id_ranges_add(&ids, claim->id, claim->id);
    if (!client_await(&queue->client, &ids, 0, &answer, err))
        return EXIT_FAILURE;
    AUTO_CLOSE int lock = host_queue_lock(queue, err);
    AUTO(spread_result) result = {0};
    AUTO_FREE char *path = attempt_path(queue->plan.run, attempt, END_SUFFIX);
    if (lock < 0 || host_queue_settle(queue, attempt, claim, LEAVE_ATTEMPT, err) != SETTLE_ENDED ||
        !packed_read(path, spread_result_fields, &result, err))
        return EXIT_FAILURE;
    return result.state == JOB_DONE      ? EXIT_SUCCESS
           : result.state == JOB_PENDING ? EXIT_JOB_NOT_RUN
                                         : (int)larger(result.exit_code, EXIT_FAILURE);
}

int host_job_run(const char *run, const char *word, struct error *err)
{
    struct attempt_entry attempt;
    int64_t offset, index;
    AUTO(host_queue) queue = {0};
    if (!host_job_parse(word, &attempt, &offset, &index)) {
        error_set(err, "only `gpulot spread` runs this command");
        return EXIT_FAILURE;
    }
    if (!host_queue_open(&queue, run, err) || !add_held_job(&queue, offset, index, err))
        return EXIT_JOB_NOT_RUN;
    AUTO(spread_claim) claim = {.queue = text_copy(queue.client.machine.home.state)};
    AUTO_FREE char *name_path = hashed_path(run, "name", claim.queue);
    if (!(claim.host = file_text(name_path))) {
        error_system(err, "cannot read %s", name_path);
        return EXIT_JOB_NOT_RUN;
    }
    /* A broken connection must not leave a held job behind. */
    sigset_t endings = SIGNALS(SIGHUP, SIGINT, SIGTERM, SIGPIPE);
    signals_block(endings);
    enum publish_result started = start(&queue, &attempt, &claim, err);
    signals_unblock(endings);
    return started == PUBLISHED ? finish(&queue, &attempt, &claim, err) : EXIT_JOB_NOT_RUN;
}
