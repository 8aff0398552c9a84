#include "compat/commands/job_fields.h"

#include <inttypes.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"
#include "compat/commands/jobs.h"

struct row_format row_format_of(bool terse)
{
    return (struct row_format){name_of_user(geteuid()), short_host_name(), wall_ms(), terse};
}

void row_format_free(struct row_format *row_format)
{
    free(row_format->user);
    free(row_format->host);
}

static char *number_text(int64_t number)
{
    return text_format("%" PRId64, number);
}

static char *size_text(int64_t mib)
{
    bool gib = mib % 1024 == 0;
    return text_format("%" PRId64 "%s", gib ? mib / 1024 : mib, !mib ? "" : gib ? "G" : "M");
}

static char *duration_text(const struct job_row *row, int64_t total)
{
    int hours = (int)(total / 3600 % 24), minutes = (int)(total / 60 % 60);
    int seconds = (int)(total % 60);
    if (total >= 86400)
        return text_format("%" PRId64 "-%02d:%02d:%02d", total / 86400, hours, minutes, seconds);
    if (row->row_format->terse && !hours)
        return text_format("%d:%02d", minutes, seconds);
    return text_format("%0*d:%02d:%02d", row->row_format->terse ? 1 : 2, hours, minutes, seconds);
}

static char *moment_text(const struct job_row *row, int64_t ms)
{
    struct tm fields;
    char text[32];
    if (ms && localtime_r(&(time_t){ms / 1000}, &fields) &&
        strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", &fields))
        return text_copy(text);
    return text_copy(row->row_format->terse ? "N/A" : "Unknown");
}

/* "1-5,8%2" */
static char *indexes_text(const struct job_row *row)
{
    AUTO(id_ranges) indexes = {0};
    for (size_t i = 0; i < row->count; i++)
        id_ranges_add(&indexes, row->job[i].array_index, row->job[i].array_index);
    AUTO_FREE char *list = id_ranges_describe(&indexes, SIZE_MAX);
    bool limited = row->count > 1 && row->job->at_once;
    return limited ? text_format("%s%%%" PRId64, list, row->job->at_once) : text_copy(list);
}

static char *id_text(const struct job_row *row)
{
    if (!row->job->array_id)
        return number_text(row->job->id);
    AUTO_FREE char *indexes = indexes_text(row);
    return text_format(row->count > 1 ? "%" PRId64 "_[%s]" : "%" PRId64 "_%s", row->job->array_id,
                       indexes);
}

static const char *reason_of(const struct job_row *row)
{
    switch (row->job->state) {
    case JOB_HELD:
        return "JobHeldUser";
    case JOB_PENDING:
        if (row->job->awaits_jobs)
            return "Dependency";
        return row->job->begin_ms > row->row_format->now_ms ? "BeginTime" : "Resources";
    case JOB_FAILED:
        return "NonZeroExitCode";
    case JOB_TIMEOUT:
        return "TimeLimit";
    case JOB_OVER_MEMORY:
        return "OutOfMemory";
    default:
        return "None";
    }
}

static char *tres_text(const struct request *request)
{
    struct buffer text = {0};
    AUTO_FREE char *memory = size_text(request->mem_mib), *share = size_text(request->gpu_mem_mib);
    buffer_printf(&text, "cpu=%" PRId64, request->cpus);
    if (request->gpus)
        buffer_printf(&text, ",gres/gpu=%" PRId64, request->gpus);
    if (request->gpu_mem_mib)
        buffer_printf(&text, ",gres/gpumem=%s", share);
    buffer_printf(&text, ",mem=%s,node=1", memory);
    return buffer_take(&text);
}

/* A job that waits to run again still has the outcome of its last attempt. */
static int64_t started_ms(const struct job_view *job)
{
    return job->state < JOB_RUNNING ? 0 : job->outcome.started_ms;
}

static char *time_fact(const struct job_row *row, enum fact fact)
{
    const struct job_view *job = row->job;
    int64_t limit = job->request.time_seconds, start_ms = started_ms(job);
    int64_t end_ms = job_has_finished(job->state) ? job->outcome.ended_ms : 0;
    int64_t elapsed = start_ms ? outcome_ran_ms(&job->outcome, row->row_format->now_ms) / 1000 : 0;
    if (!limit && fact >= FACT_LIMIT && fact <= FACT_LEFT)
        return text_copy("UNLIMITED");
    switch (fact) {
    case FACT_ELAPSED:
        return duration_text(row, elapsed);
    case FACT_ELAPSED_SECONDS:
        return number_text(elapsed);
    case FACT_LIMIT:
        return duration_text(row, limit);
    case FACT_LIMIT_MINUTES:
        return number_text((limit + 59) / 60);
    case FACT_LEFT:
        return duration_text(row, larger(0, limit - elapsed));
    case FACT_SUBMITTED:
        return moment_text(row, job->submitted_ms);
    case FACT_ELIGIBLE:
        return moment_text(row, larger(job->submitted_ms, job->begin_ms));
    case FACT_STARTED:
        return moment_text(row, start_ms ? start_ms : job->estimated_start_ms);
    case FACT_FINISHED:
        return moment_text(row, end_ms);
    default:
        if (end_ms || !start_ms || !limit)
            return moment_text(row, end_ms);
        int64_t away_ms = suspension_total_ms(&job->outcome.suspension, row->row_format->now_ms);
        return moment_text(row, start_ms + limit * 1000 + away_ms);
    }
}

static char *detail_fact(const struct job_view *job, enum fact fact)
{
    switch (fact) {
    case FACT_COMMAND:
        if (job->script_path)
            return path_join(or_empty(job->submitted_in), job->script_path);
        return job->argv.count ? strings_shell_line(&job->argv) : text_copy("(null)");
    case FACT_DIRECTORY:
        return text_copy(job->directory);
    case FACT_REQUEUE:
        return number_text(job->requeue);
    default:
        return text_copy(fact == FACT_ERROR && job->error ? job->error : job->output);
    }
}

static char *user_of(const struct job_row *row)
{
    uid_t uid = (uid_t)row->job->uid;
    return uid == geteuid() ? text_copy(row->row_format->user) : name_of_user(uid);
}

static char *user_and_uid_of(const struct job_row *row)
{
    AUTO_FREE char *user = user_of(row);
    return text_format("%s(%u)", user, (unsigned)row->job->uid);
}

static char *plain_fact(const struct job_row *row, enum fact fact)
{
    const struct job_view *job = row->job;
    const struct outcome *outcome = &job->outcome;
    const char *node = started_ms(job) ? row->row_format->host : NULL;
    switch (fact) {
    case FACT_EMPTY:
        return text_copy("");
    case FACT_ONE:
        return number_text(1);
    case FACT_CLUSTER:
        return text_copy("gpulot");
    case FACT_USER:
        return user_of(row);
    case FACT_UID:
        return number_text(job->uid);
    case FACT_USER_AND_UID:
        return user_and_uid_of(row);
    case FACT_ID:
        return id_text(row);
    case FACT_RAW_ID:
        return number_text(job->id);
    case FACT_ARRAY_ID:
        return number_text(job->array_id ? job->array_id : job->id);
    case FACT_ARRAY_INDEX:
        return job->array_id ? indexes_text(row) : text_copy("N/A");
    case FACT_NAME:
        return text_copy(job->name);
    case FACT_STATE:
        return text_copy(slurm_state_name(job));
    case FACT_STATE_CODE:
        return text_copy(slurm_state_code(job));
    case FACT_REASON:
        return text_copy(reason_of(row));
    case FACT_NODE:
        return text_copy(or_empty(node));
    case FACT_NODE_OR_NONE:
        return text_copy(node ? node : "None assigned");
    case FACT_NODE_OR_REASON:
        return node ? text_copy(node) : text_format("(%s)", reason_of(row));
    case FACT_EXIT_CODE:
        if (!job_has_finished(job->state))
            return text_copy("0:0");
        return text_format("%" PRId64 ":%" PRId64, outcome->signal ? 0 : outcome->exit_code,
                           outcome->signal);
    case FACT_RESTARTS:
        return number_text(larger(0, job->attempt - (job->state >= JOB_RUNNING)));
    case FACT_PRIORITY:
        return number_text(job->request.priority);
    case FACT_CPUS:
        return number_text(job->request.cpus);
    case FACT_MEMORY:
        return size_text(job->request.mem_mib);
    case FACT_GRES:
        return job->request.gpus ? text_format("gres:gpu:%" PRId64, job->request.gpus)
                                 : text_copy("N/A");
    case FACT_TRES:
        return tres_text(&job->request);
    default:
        return text_copy("(null)");
    }
}

char *job_fact(const void *row, int fact)
{
    const struct job_row *own = row;
    if (fact >= FACT_COMMAND)
        return detail_fact(own->job, fact);
    return fact >= FACT_ELAPSED ? time_fact(own, fact) : plain_fact(own, fact);
}

bool columns_need_detail(const struct columns *columns)
{
    FOR_EACH(column, columns)
        if (column->kind->fact >= FACT_COMMAND)
            return true;
    return false;
}
