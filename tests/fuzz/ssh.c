/* Any bytes, as a list of hosts, a job's word or a file of a batch, give sound values or an error;
 * and any text, as a word for another host, has nothing that a shell acts on. */

#include "cluster/ssh/host_job.h"
#include "cluster/ssh/remote.h"
#include "fuzz.h"

#define SPECIAL_BYTES " \t\n'\"\\$`;&|<>(){}[]*?!~#=:+,"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = text_slice((const char *)data, size);
    AUTO(error) err = {0};
    AUTO(strings) hosts = {0};
    require(remote_hosts_parse(text, &hosts, &err) || err.message);
    FOR_EACH(host, &hosts)
        require(!strpbrk(*host, SPECIAL_BYTES "/") && !strchr("-@.", **host));
    AUTO_FREE char *word = remote_word(text);
    require(!strpbrk(word, SPECIAL_BYTES "@"));

    struct attempt_entry attempt;
    int64_t offset, index;
    if (host_job_parse(text, &attempt, &offset, &index)) {
        AUTO_FREE char *name = attempt_name(&attempt);
        require(attempt.number > 0 && offset >= 0 && strstr(text, name));
    }

    AUTO(spread_plan) plan = {0};
    AUTO(spread_jobs) jobs = {0};
    AUTO(host_report) report = {0};
    unpack(spread_plan_fields, data, size, &plan, &err);
    unpack(spread_jobs_fields, data, size, &jobs, &err);
    unpack(host_report_fields, data, size, &report, &err);
    FOR_EACH(job, &jobs)
        host_report_slots(&report, job->kind);
    return 0;
}
