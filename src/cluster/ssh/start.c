#include "cluster/ssh/start.h"

#include "base/clock.h"
#include "base/file.h"
#include "cluster/ssh/ask_hosts.h"
#include "core/job/state.h"

/* Before any host has been asked, every unfinished attempt is unknown. */
static void find_earlier_hosts(struct spread_progress *progress)
{
    struct strings *hosts = &progress->plan.earlier_hosts;
    FOR_EACH(job, &progress->jobs)
        if (job->state == SPREAD_UNKNOWN && !job->host && job->claim.host &&
            hosts->count < MOST_SPREAD_HOSTS && !strings_contain(hosts, job->claim.host))
            strings_add(hosts, job->claim.host);
}

static bool assume_ended(const struct spread_progress *progress, const char *host,
                         struct error *err)
{
    struct spread_result result = {JOB_LOST, .reason = "it was assumed to have ended"};
    int64_t count = 0;
    FOR_EACH(job, &progress->jobs) {
        if (job->state != SPREAD_UNKNOWN || !text_equal(job->claim.host, host))
            continue;
        if (attempt_publish(progress->plan.run, &job->attempt, ASSUMED_SUFFIX, spread_result_fields,
                            &result, err) == PUBLISH_FAILED)
            return false;
        count++;
    }
    return count || error_set(err, "--assume-ended: no job on %s is unknown; leave that out", host);
}

bool spread_prepare(struct spread_progress *progress, const char *directory,
                    const struct buffer *sources, const struct strings *ended_hosts,
                    struct error *err)
{
    struct spread_plan *plan = &progress->plan;
    plan->run = text_format("%s/run-%016" PRIx64, directory, random_bits());
    AUTO_FREE char *sources_path = path_join(plan->run, "sources");
    if (!make_directories(plan->run, 0700, err) ||
        !file_replace(sources_path, sources, 0600, err) || !spread_progress_update(progress, err))
        return false;
    find_earlier_hosts(progress);
    if (!spread_plan_write(plan, err) || !spread_progress_update(progress, err))
        return false;
    bool is_all_done = progress->counts[SPREAD_DONE] == (int64_t)progress->jobs.count;
    if (!is_all_done && !ask_hosts(progress, NULL, err))
        return false;
    FOR_EACH(host, ended_hosts)
        if (!assume_ended(progress, *host, err))
            return false;
    if (!spread_progress_update(progress, err))
        return false;
    for (size_t i = 0; i < progress->jobs.count; i++)
        if (progress->jobs.items[i].state == SPREAD_FAILED)
            progress->list.items[i].earlier_attempts = progress->jobs.items[i].attempt.number;
    return spread_jobs_write(&progress->list, plan->run, err) &&
           spread_progress_update(progress, err);
}

bool spread_check_hosts(const struct spread_progress *progress, struct error *err)
{
    bool has_host = false;
    FOR_EACH(host, &progress->hosts)
        has_host |= host->takes_jobs && !host->report.problem;
    FOR_EACH(job, &progress->jobs) {
        if (job->state != SPREAD_WAITING)
            continue;
        if (!has_host)
            return error_set(err, "no host can be used, so nothing was started");
        AUTO_FREE char *refusal = spread_refusal(progress, job->job->kind);
        if (refusal)
            return error_set(err, "no host can run %s, so nothing was started; %s", job->job->title,
                             refusal);
    }
    return true;
}
