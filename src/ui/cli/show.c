/* gpulot show: the details of a job. */

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/process.h"
#include "core/job/units.h"
#include "ui/cli/commands.h"
#include "ui/cli/json.h"

static PRINTF(2, 3) void field(const char *label, const char *pattern, ...)
{
    AUTO_FREE char *value = FORMAT_ARGUMENTS(pattern);
    AUTO_FREE char *safe = text_printable(value);
    if (*safe)
        printf("%-11s %s\n", label, safe);
}

static void time_field(const char *label, int64_t ms)
{
    field(label, "%s", ms ? time_label(ms).text : "");
}

static void print_request(const struct job_view *job)
{
    const struct request *request = &job->request;
    AUTO(buffer) text = {0};
    AUTO_FREE char *gpus = request_describe_gpus(
        request->gpus, job->outcome.sizing.origin ? AUTO_MIB : request->gpu_mem_mib);
    buffer_printf(&text, "%s, %" PRId64 " CPU%s", gpus, request->cpus, plural(request->cpus));
    if (request->mem_mib)
        buffer_printf(&text, ", %s of host memory", size_label(request->mem_mib).text);
    if (request->time_seconds)
        buffer_printf(&text, ", for up to %s", duration_label(request->time_seconds).text);
    if (request->max_per_gpu && request->gpu_mem_mib)
        buffer_printf(&text, ", with at most %" PRId64 " job%s a GPU", request->max_per_gpu,
                      plural(request->max_per_gpu));
    if (request->priority)
        buffer_printf(&text, ", at priority %" PRId64, request->priority);
    field("asks for", "%s", text.data);
}

static void print_sizing(const struct job_view *job)
{
    const struct sizing *sizing = &job->outcome.sizing;
    if (!sizing->origin)
        return;
    AUTO_FREE char *origin = sizing_describe(sizing);
    field("first lot", "%s%s", sizing->lot_mib ? "" : "as things stand, ", origin);
    if (job->request.gpu_mem_mib != sizing->first_mib)
        field(job_has_finished(job->state) ? "last lot" : "lot now", "%s",
              size_label(job->request.gpu_mem_mib).text);
    if (sizing->waited_ms >= 1000)
        field("waited", "%s, for room to grow", duration_label(sizing->waited_ms / 1000).text);
}

static void print_outcome(const struct job_view *job)
{
    const struct outcome *outcome = &job->outcome;
    if (outcome->signal)
        field("exit code", "%" PRId64 " (%s)", outcome->exit_code, strsignal((int)outcome->signal));
    else if (outcome->has_exit_code)
        field("exit code", "%" PRId64, outcome->exit_code);
    field("GPUs", "%s", or_empty(job->gpus));
    if (outcome->peak_mib)
        field("peak", "%s", size_label(outcome->peak_mib).text);
    if (outcome->hit_lot)
        field("refused",
              "GPU memory, since it hit its lot: it needed %s in all, and its lot was %s",
              size_label(outcome->wanted_mib).text, size_label(job->request.gpu_mem_mib).text);
    if (outcome->card_full.needed_mib) {
        AUTO_FREE char *story = card_full_describe(&outcome->card_full);
        field("card full", "it %s", story);
    }
    if (outcome->fence_reason)
        field("fence", "%s (%s)", or_empty(outcome->fence), outcome->fence_reason);
    else
        field("fence", "%s", or_empty(outcome->fence));
    if (outcome->mps)
        field("MPS", "%s", outcome->mps == MPS_AVOIDED ? "no, after a fault in its server" : "yes");
    field("remedy", "%s", or_empty(outcome->remedy));
    int64_t until_ms = outcome->ended_ms ? outcome->ended_ms : wall_ms();
    if (outcome->suspension.phase)
        field("suspended", "for %s in all",
              duration_label(suspension_total_ms(&outcome->suspension, until_ms) / 1000).text);
    if (job->attempt > 1)
        field("attempts", "%" PRId64, job->attempt);
}

static void print_job(const struct job_view *job, void *context)
{
    int64_t *printed = context;
    if ((*printed)++)
        putchar('\n');
    field("job", "%" PRId64, job->id);
    field("name", "%s", or_empty(job->name));
    if (job->uid != geteuid()) {
        AUTO_FREE char *user = name_of_user((uid_t)job->uid);
        field("user", "%s", user);
    }
    if (job->array_id)
        field("array task", "%" PRId64 "_%" PRId64, job->array_id, job->array_index);
    field("state", "%s", job_state_name(job->state));
    field("reason", "%s", or_empty(job->reason));
    print_request(job);
    print_sizing(job);
    field("preemptible", "%s", job->preemptible ? "yes" : "");
    print_outcome(job);
    time_field("submitted", job->submitted_ms);
    time_field("est. start", job->estimated_start_ms);
    time_field("started", job->outcome.started_ms);
    time_field("ended", job->outcome.ended_ms);
    AUTO_FREE char *words = strings_shell_line(&job->argv);
    field("script", "%s", or_empty(job->script_path));
    field(job->script_path ? "arguments" : "command", "%s", words);
    field("directory", "%s", or_empty(job->directory));
    field("log", "%s", or_empty(job->output));
    field("error log", "%s", or_empty(job->error));
}

static int show(const struct arguments *arguments, struct error *err)
{
    if (!arguments->operands.count)
        return usage_error(err, "show needs a job's id or name");
    AUTO(client) client = {0};
    AUTO(question) question = {.with_detail = true};
    AUTO(answer) answer = {0};
    int64_t printed = 0;
    select_operands(arguments, &question);
    if (!client_open(&client, err))
        return EXIT_FAILURE;
    if (!argument(arguments, "json"))
        return client_list(&client, &question, print_job, &printed, err) ? EXIT_SUCCESS
                                                                         : EXIT_FAILURE;
    if (!find_one_job(&client, &question, &answer, err))
        return EXIT_FAILURE;
    json_print(json_of_job(answer.jobs.items));
    return EXIT_SUCCESS;
}

const struct command show_command = {
    .name = "show",
    .usage = "show [--json] ID...",
    .summary = "Say all about a job: why it waits, how it ended, where its log is",
    .details =
        IDS_HELP "\nWith --json it must be one job; `gpulot queue --json ID...` takes several.",
    .example = "gpulot show 17",
    .flags = {json_flags},
    .run = show,
};
