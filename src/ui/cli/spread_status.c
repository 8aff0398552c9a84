#include "ui/cli/spread_status.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/table.h"
#include "core/job/state.h"
#include "ui/cli/json.h"
#include "ui/cli/progress.h"

enum {
    POLL_US = 100000,
    REDRAW_MS = 500,
    LOG_LINE_MS = 10000,
    MOST_LISTED = 20
};

static char *summary_of(const struct spread_progress *progress)
{
    static const enum spread_state others[] = {SPREAD_RUNNING, SPREAD_QUEUED, SPREAD_WAITING,
                                               SPREAD_FAILED, SPREAD_UNKNOWN};
    struct buffer text = {0};
    buffer_printf(&text, "%" PRId64 " of %zu done", progress->counts[SPREAD_DONE],
                  progress->jobs.count);
    for (size_t i = 0; i < COUNT(others); i++)
        if (progress->counts[others[i]])
            buffer_printf(&text, ", %" PRId64 " %s", progress->counts[others[i]],
                          spread_state_name(others[i]));
    return buffer_take(&text);
}

void spread_say_problems(const struct spread_progress *progress, struct strings *said)
{
    FOR_EACH(host, &progress->hosts) {
        AUTO_FREE char *text = text_format("%s: %s", host->name, or_empty(host->report.problem));
        if (host->report.problem && !strings_contain(said, text)) {
            say("%s", text);
            strings_add(said, text);
        }
    }
}

bool spread_follow(struct spread_progress *progress, int lock, struct strings *said,
                   struct error *err)
{
    bool redraws = progress_can_be_seen();
    const char *erase = redraws ? "\r\033[K" : "";
    AUTO_FREE char *shown = NULL;
    for (int64_t due_ms = 0; spread_lock_is_held(lock, LOCK_RUNNING); pause_us(POLL_US)) {
        int64_t began_ms = monotonic_ms();
        if (began_ms < due_ms)
            continue;
        bool updated = spread_progress_update(progress, err);
        fputs(erase, stderr);
        if (!updated)
            return false;
        spread_say_problems(progress, said);
        char *summary = summary_of(progress);
        if (redraws)
            fputs(summary, stderr);
        else if (shown && !text_equal(summary, shown))
            say("%s", summary);
        text_replace(&shown, summary);
        int64_t took_ms = monotonic_ms() - began_ms;
        due_ms = began_ms + larger(redraws ? REDRAW_MS : LOG_LINE_MS, 10 * took_ms);
    }
    fputs(erase, stderr);
    return spread_progress_update(progress, err);
}

static int64_t most_slots(const struct spread_progress *progress, const struct host_progress *host)
{
    int64_t most = 0;
    for (int64_t kind = 0; kind < (int64_t)progress->plan.kinds.count; kind++)
        most = larger(most, host_report_slots(&host->report, kind).total);
    return most;
}

/* NULL for a host that can take jobs. */
static const char *problem_of(const struct spread_progress *progress,
                              const struct host_progress *host)
{
    const char *refusal = host_report_slots(&host->report, 0).refusal;
    return host->report.problem         ? host->report.problem
           : most_slots(progress, host) ? NULL
           : refusal                    ? refusal
           : host->report.kinds.count   ? "its GPUs are drained"
                                        : NULL;
}

/* NULL unless the job has failed or is unknown. */
static char *reason_of(const struct job_progress *job)
{
    const struct spread_result *result = &job->result;
    if (job->state == SPREAD_UNKNOWN)
        return text_copy(job->host && job->host->report.queue
                             ? "that host's queue no longer has it"
                             : "that host cannot be asked, and the job may still be running");
    if (job->state != SPREAD_FAILED)
        return NULL;
    return result->reason      ? text_copy(result->reason)
           : result->exit_code ? text_format("exit code %" PRId64, result->exit_code)
                               : text_copy(job_state_name(result->state));
}

static void print_hosts(const struct spread_progress *progress)
{
    AUTO(strings) cells = {0};
    strings_split(&cells, "HOST SLOTS RUNNING QUEUED DONE FAILED UNKNOWN PROBLEM", " ");
    size_t columns = cells.count;
    FOR_EACH(host, &progress->hosts) {
        const int64_t *counts = host->counts;
        int64_t numbers[] = {most_slots(progress, host), counts[SPREAD_RUNNING],
                             counts[SPREAD_QUEUED],      counts[SPREAD_DONE],
                             counts[SPREAD_FAILED],      counts[SPREAD_UNKNOWN]};
        strings_add(&cells, host->name);
        for (size_t i = 0; i < COUNT(numbers); i++)
            strings_add(&cells, number_cell(numbers[i]).text);
        const char *problem = problem_of(progress, host);
        strings_add(&cells, problem ? problem : "-");
    }
    putchar('\n');
    table_print(stdout, &cells, columns);
}

static void print_jobs(const struct spread_progress *progress, enum spread_state state)
{
    int64_t count = 0;
    FOR_EACH(job, &progress->jobs) {
        if (job->state != state || count++ >= MOST_LISTED)
            continue;
        AUTO_FREE char *reason = reason_of(job);
        const char *log = state == SPREAD_FAILED && !text_equal(job->result.log, "/dev/null")
                              ? job->result.log
                              : NULL;
        AUTO_FREE char *line = text_format(
            "%s: %s (job %" PRId64 " on %s): %s%s%s", spread_state_name(state), job->job->title,
            job->claim.id, or_empty(job->claim.host), reason, log ? "; see " : "", or_empty(log));
        AUTO_FREE char *printable = text_printable(line);
        printf("%s%s\n", count == 1 ? "\n" : "", printable);
    }
    if (count > MOST_LISTED)
        printf("and %" PRId64 " more; --status --json lists them all\n", count - MOST_LISTED);
}

static json_t *json_of_spread_job(const struct job_progress *job)
{
    AUTO_FREE char *reason = reason_of(job);
    bool has_host = job->state != SPREAD_WAITING;
    bool has_ended = job->state == SPREAD_DONE || job->state == SPREAD_FAILED;
    return json_pack("{so ss so so so so}", "job", json_text(job->job->title), "state",
                     spread_state_name(job->state), "host",
                     json_text(has_host ? job->claim.host : NULL), "id",
                     integer_if(has_host, job->claim.id), "reason", json_text(reason), "log",
                     json_text(has_ended ? job->result.log : NULL));
}

static void print_as_json(const struct spread_progress *progress, bool is_running)
{
    json_t *counts = json_object(), *hosts = json_array(), *jobs = json_array();
    for (enum spread_state state = 0; state < SPREAD_STATE_COUNT; state++)
        json_object_set_new(counts, spread_state_name(state),
                            json_integer(progress->counts[state]));
    FOR_EACH(host, &progress->hosts)
        json_array_append_new(hosts, json_pack("{so sI so}", "name", json_text(host->name), "slots",
                                               (json_int_t)most_slots(progress, host), "problem",
                                               json_text(problem_of(progress, host))));
    FOR_EACH(job, &progress->jobs)
        json_array_append_new(jobs, json_of_spread_job(job));
    json_print(json_pack("{sb so so so}", "active", is_running, "counts", counts, "hosts", hosts,
                         "jobs", jobs));
}

static void print_advice(const struct spread_progress *progress, bool is_running)
{
    const int64_t *counts = progress->counts;
    AUTO_FREE char *path = path_join(progress->plan.run, "gave-up");
    AUTO_FREE char *cause = file_text(path);
    if (cause)
        say("%s", cause);
    if (!is_running && (counts[SPREAD_WAITING] || counts[SPREAD_FAILED] || counts[SPREAD_UNKNOWN]))
        say("no more jobs will start; the same command runs what is unfinished");
    if (counts[SPREAD_UNKNOWN])
        say("an unknown job runs again only once its host says that it has ended; if you know "
            "that it has, add --assume-ended HOST");
}

void spread_print(const struct spread_progress *progress, bool is_running, bool as_json)
{
    if (as_json) {
        print_as_json(progress, is_running);
        return;
    }
    AUTO_FREE char *summary = summary_of(progress);
    puts(summary);
    const struct host_progress *first = progress->hosts.items;
    if (first && (first->report.queue || first->report.problem)) /* they have been asked */
        print_hosts(progress);
    print_jobs(progress, SPREAD_FAILED);
    print_jobs(progress, SPREAD_UNKNOWN);
    fflush(stdout);
    print_advice(progress, is_running);
}
