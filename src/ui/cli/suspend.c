/* gpulot suspend and resume. */

#include <inttypes.h>

#include "base/clock.h"
#include "nvidia/checkpoint.h"
#include "ui/cli/commands.h"

enum {
    POLL_US = 25000,
    MOST_RANGES = 8
};

struct suspend_results {
    enum job_state wanted;
    bool is_changing;
    struct id_ranges there, waiting;
    struct strings failures;
};

static void suspend_results_free(struct suspend_results *results)
{
    id_ranges_free(&results->there);
    id_ranges_free(&results->waiting);
    strings_free(&results->failures);
    *results = (struct suspend_results){results->wanted};
}

static void count(const struct job_view *job, void *context)
{
    struct suspend_results *results = context;
    bool resumed = results->wanted == JOB_RUNNING;
    results->is_changing |= job->is_changing;
    /* The job may already be past the wanted state. For example, a job that suspends itself only
     * runs this code after it has been resumed. */
    const struct suspension *told = &job->outcome.suspension;
    bool is_past = resumed ? job_has_finished(job->state) && !told->is_fatal
                           : job->state == JOB_RUNNING && told->phase && !job->reason;
    if (job->state == results->wanted || is_past)
        id_ranges_add(&results->there, job->id, job->id);
    else if (job->state == JOB_SUSPENDED)
        id_ranges_add(&results->waiting, job->id, job->id);
    else
        strings_take(&results->failures,
                     text_format("job %" PRId64 " (%s): %s", job->id, job_state_name(job->state),
                                 job->reason ? job->reason : "it was not suspended"));
}

static void say_jobs(const char *before, const struct id_ranges *ids, const char *after)
{
    AUTO_FREE char *list = id_ranges_describe(ids, MOST_RANGES);
    if (ids->count)
        say("%sjob%s %s%s", before, plural(id_ranges_size(ids)), list, after);
}

static bool await_keepers(struct client *client, const struct id_ranges *ids,
                          struct suspend_results *results, struct error *err)
{
    for (;; pause_us(POLL_US)) {
        struct question list = {.ids = *ids};
        suspend_results_free(results);
        if (!client_list(client, &list, count, results, err))
            return false;
        if (!results->is_changing)
            return true;
    }
}

static int change(const struct arguments *arguments, enum verb verb, struct error *err)
{
    bool named = names_jobs(arguments), suspends = verb == ASK_SUSPEND;
    AUTO(client) client = {0};
    AUTO(answer) answer = {0};
    AUTO(suspend_results) results = {suspends ? JOB_SUSPENDED : JOB_RUNNING};
    int status = ask_for_change(arguments, verb, &client, &answer, err);
    if (status)
        return status;
    if (!answer.ids.count) {
        error_set(err, "nothing to %s: it applies to jobs that are %s", arguments->typed[0],
                  suspends ? "running; `gpulot hold` is for those that wait" : "suspended");
        return named ? EXIT_FAILURE : EXIT_SUCCESS;
    }
    say_notes(&answer);
    if (!await_keepers(&client, &answer.ids, &results, err))
        return EXIT_FAILURE;
    say_jobs(suspends ? "suspended " : "resumed ", &results.there, "");
    say_jobs("", &results.waiting, " will be resumed when there is room");
    FOR_EACH(failure, &results.failures)
        say("%s", *failure);
    return results.failures.count ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int suspend(const struct arguments *arguments, struct error *err)
{
    return change(arguments, ASK_SUSPEND, err);
}

static int resume(const struct arguments *arguments, struct error *err)
{
    return change(arguments, ASK_RESUME, err);
}

const struct command suspend_command = {
    .name = "suspend",
    .usage = "suspend ID...\nsuspend --all",
    .summary = "Pause running jobs, and move their GPU memory to host memory",
    .details =
        "Their GPUs and CPUs go to other jobs, and their time limits are paused. This needs\n"
        "driver " FIRST_CHECKPOINT_DRIVER_TEXT
        " or later and enough free RAM. It returns when the memory has "
        "moved.\n\n" IDS_HELP,
    .example = "gpulot suspend 17",
    .flags = {all_flags, where_flags},
    .run = suspend,
};

const struct command resume_command = {
    .name = "resume",
    .usage = "resume ID...\nresume --all",
    .summary = "Continue suspended jobs",
    .details =
        "A job needs its lot back on the same GPUs. If there is no room, it waits ahead of jobs\n"
        "that have not started, unless their priority is higher.\n\n" IDS_HELP,
    .example = "gpulot resume 17",
    .flags = {all_flags, where_flags},
    .run = resume,
};
