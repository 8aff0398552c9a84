#include "cluster/ssh/host_queue.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/env.h"
#include "base/file.h"
#include "nvidia/names.h"
#include "queue/client/log.h"

/* These describe a machine or a login, so a job gets the host's and not the submitter's. */
static const char *const host_variables[] = {
    VISIBLE_GPUS_VARIABLE,
    CONTAINER_GPUS_VARIABLE,
    "DBUS_SESSION_BUS_ADDRESS",
    "DISPLAY",
    "GPULOT_*",
    "HOST",
    "HOSTNAME",
    "KRB5CCNAME",
    "SSH_*",
    "TMPDIR",
    "TMUX*",
    "XAUTHORITY",
    "XDG_RUNTIME_DIR",
    "XDG_SESSION_*",
};

bool host_queue_open(struct host_queue *queue, const char *run, struct error *err)
{
    if (!spread_plan_read(&queue->plan, run, err) || !client_open(&queue->client, err))
        return false;
    queue->client.machine.settings.ignore_scheduler |= queue->plan.ignores_scheduler != 0;
    return true;
}

static void carry_variable(struct strings *env, const char *assignment)
{
    AUTO_FREE char *name = text_slice(assignment, strcspn(assignment, "="));
    for (size_t i = 0; i < COUNT(host_variables); i++)
        if (fnmatch(host_variables[i], name, 0) == 0)
            return;
    if (assignment[strlen(name)])
        env_set(env, name, assignment + strlen(name) + 1);
}

bool host_queue_begin(struct host_queue *queue, struct error *err)
{
    const struct spread_plan *plan = &queue->plan;
    if (chdir(plan->directory) < 0)
        return error_system(err, "the jobs' directory is not shared with it: %s", plan->directory);
    if (!settings_check(&queue->client.machine.settings, err) ||
        !submission_begin(&queue->submission, &queue->client, err))
        return false;
    struct context *context = &queue->submission.batch.context;
    text_replace(&context->directory, text_copy(plan->directory));
    context->umask = plan->umask;
    FOR_EACH(assignment, &plan->env)
        carry_variable(&context->env, *assignment);
    return true;
}

bool host_queue_read_job(struct host_queue *queue, int64_t offset, struct spread_source *source,
                         struct job_spec *spec, struct error *err)
{
    return spread_source_read(source, queue->plan.run, offset, err) &&
           spread_source_parse(source, &queue->plan, submission_machine(&queue->submission), spec,
                               &queue->submission.scripts, err);
}

void host_queue_free(struct host_queue *queue)
{
    submission_free(&queue->submission);
    client_free(&queue->client);
    spread_plan_free(&queue->plan);
}

int host_queue_lock(const struct host_queue *queue, struct error *err)
{
    AUTO_FREE char *path = path_join(queue->client.machine.home.local, "spread.lock");
    AUTO_CLOSE int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd >= 0 && flock(fd, LOCK_EX) == 0)
        return fd_take(&fd);
    error_system(err, "cannot lock %s", path);
    return -1;
}

bool host_queue_ask(struct host_queue *queue, enum verb verb, int64_t id, struct answer *answer,
                    struct error *err)
{
    AUTO(question) question = {.verb = verb, .with_detail = verb == ASK_LIST};
    id_ranges_add(&question.ids, id, id);
    return client_ask(&queue->client, &question, answer, err);
}

static bool change(struct host_queue *queue, enum verb verb, int64_t id, struct answer *answer,
                   struct error *err)
{
    return host_queue_ask(queue, verb, id, answer, err) &&
           host_queue_ask(queue, ASK_LIST, id, answer, err) &&
           (answer->jobs.count || error_set(err, "job %" PRId64 " has left the queue", id));
}

static enum settle_result record(const struct host_queue *queue,
                                 const struct attempt_entry *attempt, struct spread_result result,
                                 struct error *err)
{
    enum publish_result published =
        attempt_publish(queue->plan.run, attempt, END_SUFFIX, spread_result_fields, &result, err);
    return published == PUBLISH_FAILED ? SETTLE_FAILED : SETTLE_ENDED;
}

enum settle_result host_queue_settle(struct host_queue *queue, const struct attempt_entry *attempt,
                                     const struct spread_claim *claim, enum settle_wish wish,
                                     struct error *err)
{
    AUTO(answer) answer = {0};
    if (!host_queue_ask(queue, ASK_LIST, claim->id, &answer, err))
        return SETTLE_FAILED;
    /* If the store was replaced, the id may be another job's. */
    if (!answer.jobs.count || answer.jobs.items->submitted_ms != claim->submitted_ms)
        return SETTLE_MISSING;

    /* A cancel could hit a job that has just started. A hold cannot. */
    bool holds = wish != LEAVE_ATTEMPT && answer.jobs.items->state == JOB_PENDING;
    if (holds && !change(queue, ASK_HOLD, claim->id, &answer, err))
        return SETTLE_FAILED;
    if (answer.jobs.items->state == JOB_HELD && !answer.jobs.items->attempt)
        return host_queue_ask(queue, ASK_CANCEL, claim->id, &answer, err)
                   ? record(queue, attempt, (struct spread_result){JOB_PENDING}, err)
                   : SETTLE_FAILED;
    if ((holds || wish == END_ATTEMPT) &&
        !change(queue, wish == END_ATTEMPT ? ASK_CANCEL : ASK_RELEASE, claim->id, &answer, err))
        return SETTLE_FAILED;

    const struct job_view *job = answer.jobs.items;
    if (!job_has_finished(job->state))
        return job_is_under_way(job->state) ? SETTLE_RUNNING : SETTLE_QUEUED;
    char *log = log_has_begun(job) ? (char *)log_path(job, true) : NULL;
    return record(queue, attempt,
                  (struct spread_result){job->state, job->outcome.exit_code, job->reason, log},
                  err);
}
