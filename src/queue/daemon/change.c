#include "queue/daemon/change.h"

#include <inttypes.h>

#include "queue/daemon/assign_request.h"
#include "queue/daemon/auto_sizes.h"
#include "queue/daemon/ending.h"
#include "queue/daemon/find.h"
#include "queue/daemon/followers.h"
#include "queue/daemon/launch.h"
#include "queue/daemon/scripts.h"
#include "queue/daemon/suspend.h"
#include "queue/daemon/validate.h"
#include "queue/daemon/wait_scope.h"
#include "queue/store/earlier_attempts.h"

static void end_running(struct queue *queue, struct job *job, enum ender ender)
{
    struct attempt *attempt = attempt_of(&queue->attempts, job->id);
    if (attempt)
        attempt->must_end = true;
    job->ender = ender;
    job_save(&queue->store, job);
}

static void cancel(struct queue *queue, struct job *job)
{
    if (job_is_under_way(job->state)) {
        end_running(queue, job, ENDED_BY_USER);
    } else {
        job->ender = ENDED_BY_USER;
        job_conclude(queue, job, &(struct outcome){.state = JOB_CANCELLED});
    }
}

static bool check_requeue(struct queue *queue, const struct job *job, struct error *err)
{
    AUTO(launch) launch = {0};
    launch_load(&queue->store, &queue->machine.home, job, &(struct lane){0}, &launch);
    return !launch.spec.no_requeue ||
           error_set(err, "job %" PRId64 " was submitted with --no-requeue", job->id);
}

static bool move_lane(struct queue *queue, struct job *job, const struct question *question,
                      struct error *err)
{
    AUTO(lane) lane = {0};
    lane_load(&queue->store, job->lane, &lane);
    struct request request = job_request(job, &lane);
    const struct job_script *script = script_for_job(question, job->id);
    if (script)
        request_override(&request, &script->changes);
    if (script && script->gpus)
        text_replace(&lane.allowed, text_copy(script->gpus));
    request_override(&request, &question->changes);
    request_complete(&request, 0);
    AUTO(launch) launch = {0};
    if (request.gpu_mem_mib == AUTO_MIB)
        launch_load(&queue->store, &queue->machine.home, job, &lane, &launch);
    auto_size_choose_lane(&lane, request.gpu_mem_mib, &launch.spec, launch.context.directory);
    job->retries_left = request.retries;
    return job_assign_request(queue, job, &lane, &request, err) ||
           error_context(err, "job %" PRId64, job->id);
}

static bool applies(const struct queue *queue, enum verb verb, const struct job *job)
{
    switch (verb) {
    case ASK_CANCEL:
        return !job_has_finished(job->state);
    case ASK_HOLD:
        return job->state == JOB_PENDING;
    case ASK_RELEASE:
        return job->state == JOB_HELD;
    case ASK_REQUEUE:
        return job_is_under_way(job->state) && !job->ender;
    case ASK_SUSPEND:
    case ASK_RESUME:
        return suspend_verb_applies(queue, verb, job);
    default:
        return job_has_finished(job->state);
    }
}

/* What a retry carries from one job to the next. */
struct retry_state {
    struct followers followers;
    struct script_replacer replacer;
};

static void retry_state_free(struct retry_state *state)
{
    followers_free(&state->followers);
}

static bool retry(struct queue *queue, const struct question *question, struct retry_state *state,
                  struct job *job, struct error *err)
{
    followers_before_retry(&state->followers, job->id);
    const struct job_script *script = script_for_job(question, job->id);
    if (script)
        script_replace(&queue->store, &state->replacer, script, job);
    if (!move_lane(queue, job, question, err))
        return false;
    if (question->fence)
        text_replace(&job->fence, text_copy(question->fence));
    earlier_attempt_save(&queue->store, job, &job->outcome);
    job_requeue(queue, job);
    if (script && script->holds && job->state == JOB_PENDING) {
        job->state = JOB_HELD;
        job_save(&queue->store, job);
    }
    return true;
}

static bool change(struct queue *queue, const struct question *question, struct retry_state *state,
                   struct job *job, struct error *err)
{
    switch (question->verb) {
    case ASK_CANCEL:
        cancel(queue, job);
        break;
    case ASK_REQUEUE:
        end_running(queue, job, ENDED_TO_REQUEUE);
        break;
    case ASK_SUSPEND:
    case ASK_RESUME:
        return suspend_apply_verb(queue, question->verb, job, err);
    case ASK_RETRY:
        return retry(queue, question, state, job, err);
    default:
        job->state = question->verb == ASK_HOLD ? JOB_HELD : JOB_PENDING;
        job_save(&queue->store, job);
    }
    return true;
}

struct change_counts {
    int64_t others; /* jobs that the asker may not touch */
    int64_t room;   /* in the queue */
};

/* Adds the job to the answer's ids if the change applies to it. Fails if that would be refused. */
static bool select_job(struct queue *queue, const struct question *question, int64_t id,
                       struct change_counts *counts, struct answer *answer, struct error *err)
{
    AUTO(job) job = {0};
    if (!job_load(&queue->store, id, &job) || !applies(queue, question->verb, &job))
        return true;
    if (job.owner != question->asker && question->asker != 0) {
        counts->others++;
        return true;
    }
    if (--counts->room < 0)
        return queue_full_error(queue, question->asker, err);
    id_ranges_add(&answer->ids, id, id);
    if (question->verb == ASK_RETRY)
        return move_lane(queue, &job, question, err);
    return question->verb != ASK_REQUEUE || check_requeue(queue, &job, err);
}

/* All jobs are checked before any is changed. Undoing a change instead would take memory for each
 * page of the store that it had touched. */
static bool select_jobs(struct queue *queue, const struct question *question, struct answer *answer,
                        struct error *err)
{
    AUTO(id_ranges) chosen = {0};
    if (!find_asked(&queue->store, question, INT64_MAX, &chosen, err))
        return false;
    struct change_counts counts = {
        0, question->verb == ASK_RETRY ? queue_room_for_user(queue, question->asker) : INT64_MAX};
    FOR_EACH(range, &chosen)
        for (int64_t id = range->first; id <= range->last; id++)
            if (!select_job(queue, question, id, &counts, answer, err))
                return false;
    if (counts.others && !answer->ids.count)
        return error_set(err, "%s another user's",
                         counts.others == 1 ? "that job is" : "those jobs are");
    if (counts.others)
        strings_take(&answer->notes, text_format("skipped %" PRId64 " job%s of other users",
                                                 counts.others, plural(counts.others)));
    return true;
}

bool answer_change(struct queue *queue, const struct question *question, struct answer *answer,
                   struct error *err)
{
    if (!scripts_validate(question, err) || !select_jobs(queue, question, answer, err))
        return false;
    AUTO(retry_state) state = {{queue, question->asker}};
    if (question->verb == ASK_RETRY)
        state.followers.room =
            queue_room_for_user(queue, question->asker) - id_ranges_size(&answer->ids);
    /* Jobs depend only on earlier ones. Cancelling goes from last to first, so that no job is
     * cancelled for a failed dependency instead. Retrying goes from first to last, so that each job
     * finds its dependencies waiting again. */
    bool backwards = question->verb == ASK_CANCEL;
    for (size_t i = 0; i < answer->ids.count; i++) {
        struct id_range range = answer->ids.items[backwards ? answer->ids.count - 1 - i : i];
        for (int64_t step = 0; step <= range.last - range.first; step++) {
            AUTO(job) job = {0};
            if (job_load(&queue->store, backwards ? range.last - step : range.first + step, &job) &&
                applies(queue, question->verb, &job) && !change(queue, question, &state, &job, err))
                return false;
        }
    }
    followers_finish(&state.followers, answer);
    if (question->verb != ASK_CANCEL && question->verb != ASK_HOLD && question->verb != ASK_SUSPEND)
        wait_scope_add(&queue->store, question, &answer->ids);
    queue->needs_pass = true;
    return true;
}
