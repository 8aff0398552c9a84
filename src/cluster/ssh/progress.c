#include "cluster/ssh/progress.h"

#include "core/job/state.h"

static void add_new_hosts(struct spread_progress *progress)
{
    const struct strings *given = &progress->plan.hosts, *earlier = &progress->plan.earlier_hosts;
    for (size_t i = progress->hosts.count; i < given->count + earlier->count; i++)
        *LIST_ADD(&progress->hosts) = (struct host_progress){
            i < given->count ? given->items[i] : earlier->items[i - given->count],
            .takes_jobs = i < given->count};
}

/* A report that is being replaced may be unreadable on NFS. The one before then stays. */
static void update_host(const char *run, struct host_progress *host)
{
    AUTO_FREE char *path = hashed_path(run, "host", host->name);
    AUTO(host_report) report = {0};
    AUTO(error) ignored = {0};
    if (packed_read(path, host_report_fields, &report, &ignored)) {
        host_report_free(&host->report);
        host->report = report;
        report = (struct host_report){0};
    }
    memset(host->counts, 0, sizeof host->counts);
}

/* A host is known by its queue, since its name may have passed to another machine. */
static struct host_progress *find_host(struct spread_progress *progress,
                                       const struct spread_claim *claim)
{
    FOR_EACH(host, &progress->hosts)
        if (claim->queue && text_equal(host->report.queue, claim->queue))
            return host;
    FOR_EACH(host, &progress->hosts)
        if (text_equal(host->name, claim->host))
            return host;
    return NULL;
}

static bool read_attempt(struct spread_progress *progress, struct job_progress *job,
                         const struct attempt_entry *latest, struct error *err)
{
    const char *run = progress->plan.run;
    if (latest->number > job->attempt.number) {
        spread_claim_free(&job->claim);
        job->claim = (struct spread_claim){0};
        job->attempt = (struct attempt_entry){latest->key, latest->number};
        AUTO_FREE char *path = attempt_path(run, latest, "");
        if (!packed_read(path, spread_claim_fields, &job->claim, err))
            return false;
        struct host_progress *host = find_host(progress, &job->claim);
        if (host)
            host->claims++;
    }
    bool is_news = (latest->has_ended && !job->attempt.has_ended) ||
                   (latest->is_assumed_ended && !job->attempt.is_assumed_ended);
    if (latest->number < job->attempt.number || !is_news)
        return true;
    job->attempt = *latest;
    spread_result_free(&job->result);
    job->result = (struct spread_result){0};
    AUTO_FREE char *path =
        attempt_path(run, latest, latest->has_ended ? END_SUFFIX : ASSUMED_SUFFIX);
    if (!packed_read(path, spread_result_fields, &job->result, err))
        return false;
    return (job->result.state >= 0 && job->result.state < JOB_STATE_COUNT) ||
           error_set(err, "%s is damaged", path);
}

static enum spread_state state_of(const struct job_progress *job)
{
    if (!job->attempt.number)
        return SPREAD_WAITING;
    if (job->attempt.has_ended || job->attempt.is_assumed_ended) {
        if (job->result.state == JOB_DONE)
            return SPREAD_DONE;
        bool ran_in_this_run =
            job->result.state != JOB_PENDING && job->attempt.number > job->job->earlier_attempts;
        return ran_in_this_run ? SPREAD_FAILED : SPREAD_WAITING;
    }
    const struct host_report *report = job->host ? &job->host->report : NULL;
    AUTO_FREE char *name = attempt_name(&job->attempt);
    if (!report || !report->queue || !text_equal(report->queue, job->claim.queue) ||
        strings_contain(&report->missing, name))
        return SPREAD_UNKNOWN;
    return strings_contain(&report->queued, name) ? SPREAD_QUEUED : SPREAD_RUNNING;
}

bool spread_progress_update(struct spread_progress *progress, struct error *err)
{
    while (progress->jobs.count < progress->list.count) {
        const struct spread_job *job = &progress->list.items[progress->jobs.count];
        if (job->kind < 0 || (size_t)job->kind >= progress->plan.kinds.count || !job->title)
            return error_set(err, "%s/jobs is damaged", progress->plan.run);
        LIST_ADD(&progress->jobs)->job = job;
    }
    add_new_hosts(progress);
    FOR_EACH(host, &progress->hosts)
        update_host(progress->plan.run, host);
    AUTO(attempt_entries) attempts = {0};
    if (!attempts_list(progress->plan.run, &attempts, err))
        return false;
    memset(progress->counts, 0, sizeof progress->counts);
    FOR_EACH(job, &progress->jobs) {
        const struct attempt_entry *latest = attempts_latest(&attempts, job->job->key);
        if (latest && !read_attempt(progress, job, latest, err))
            return false;
        job->host = find_host(progress, &job->claim);
        job->state = state_of(job);
        progress->counts[job->state]++;
        if (job->host)
            job->host->counts[job->state]++;
    }
    return true;
}

bool spread_progress_open(struct spread_progress *progress, const char *run, struct error *err)
{
    return spread_plan_read(&progress->plan, run, err) &&
           spread_jobs_read(&progress->list, run, err) && spread_progress_update(progress, err);
}

void spread_progress_free(struct spread_progress *progress)
{
    FOR_EACH(job, &progress->jobs) {
        spread_claim_free(&job->claim);
        spread_result_free(&job->result);
    }
    FOR_EACH(host, &progress->hosts)
        host_report_free(&host->report);
    free(progress->jobs.items);
    free(progress->hosts.items);
    spread_jobs_free(&progress->list);
    spread_plan_free(&progress->plan);
}

const char *spread_state_name(enum spread_state state)
{
    static const char *const names[] = {"waiting", "queued", "running",
                                        "unknown", "done",   "failed"};
    return names[state];
}

char *spread_refusal(const struct spread_progress *progress, int64_t kind)
{
    FOR_EACH(host, &progress->hosts)
        if (host->takes_jobs && !host_report_slots(&host->report, kind).refusal)
            return NULL;
    const struct host_progress *first = progress->hosts.items;
    return first ? text_format("%s says: %s", first->name,
                               host_report_slots(&first->report, kind).refusal)
                 : NULL;
}
