/* scontrol: the requests that job scripts and workflow tools make. */

#include <signal.h>
#include <stdio.h>
#include <strings.h>

#include "base/process.h"
#include "compat/commands/flags.h"
#include "compat/commands/hostlist.h"
#include "compat/commands/job_fields.h"
#include "compat/commands/jobs.h"
#include "compat/commands/node.h"
#include "core/job/array.h"

#define JOB_LAYOUT                                                                           \
    "JobName\nUserId\nPriority Account QOS\nJobState Reason\nRequeue Restarts BatchFlag "    \
    "ExitCode\nRunTime TimeLimit\nSubmitTime EligibleTime\nStartTime EndTime\nPartition\n"   \
    "NodeList\nBatchHost\nNumNodes NumCPUs\nTRES\nMinMemoryNode\nCommand\nWorkDir\nStdErr\n" \
    "StdOut\nTresPerNode"

static const struct column_kind job_kinds[] = {
    {"ArrayJobId", 0, FACT_ARRAY_ID},
    {"ArrayTaskId", 0, FACT_ARRAY_INDEX},
    {"BatchFlag", 0, FACT_ONE},
    {"BatchHost", 0, FACT_NODE},
    {"Command", 0, FACT_COMMAND},
    {"EligibleTime", 0, FACT_ELIGIBLE},
    {"EndTime", 0, FACT_ENDED},
    {"ExitCode", 0, FACT_EXIT_CODE},
    {"JobId", 0, FACT_RAW_ID},
    {"JobName", 0, FACT_NAME},
    {"JobState", 0, FACT_STATE},
    {"MinMemoryNode", 0, FACT_MEMORY},
    {"NodeList", 0, FACT_NODE},
    {"NumCPUs", 0, FACT_CPUS},
    {"NumNodes", 0, FACT_ONE},
    {"Partition", 0, FACT_CLUSTER},
    {"Priority", 0, FACT_PRIORITY},
    {"Reason", 0, FACT_REASON},
    {"Requeue", 0, FACT_REQUEUE},
    {"Restarts", 0, FACT_RESTARTS},
    {"RunTime", 0, FACT_ELAPSED},
    {"StartTime", 0, FACT_STARTED},
    {"StdErr", 0, FACT_ERROR},
    {"StdOut", 0, FACT_OUTPUT},
    {"SubmitTime", 0, FACT_SUBMITTED},
    {"TimeLimit", 0, FACT_LIMIT},
    {"TRES", 0, FACT_TRES},
    {"TresPerNode", 0, FACT_GRES},
    {"UserId", 0, FACT_USER_AND_UID},
    {"WorkDir", 0, FACT_DIRECTORY},
    {0},
};

static const struct query_option options[] = {
    {"all", NO_VALUE, 'a'},
    {"clusters", TEXT_VALUE, 'M'},
    {"details", NO_VALUE, 'd'},
    {"local", NO_VALUE, FLAG_IGNORED},
    {"oneliner", NO_VALUE, 'o'},
    {"quiet", NO_VALUE, 'Q'},
    {0},
};

struct control_request {
    char *const *words; /* those after the request's name, up to a NULL */
    bool one_line;
    enum verb verb;
};

static bool take_flag(int flag, const char *value, void *context, struct error *err)
{
    (void)value, (void)err;
    ((struct control_request *)context)->one_line |= flag == 'o';
    return true;
}

static bool read_hosts(const struct control_request *request, struct strings *hosts,
                       struct error *err)
{
    const char *list = request->words[0] ? request->words[0] : getenv("SLURM_JOB_NODELIST");
    return list ? hostlist_expand(list, hosts, err) : error_set(err, "host list is empty");
}

static bool show_hostnames(const struct control_request *request, struct error *err)
{
    AUTO(strings) hosts = {0};
    if (!read_hosts(request, &hosts, err))
        return false;
    FOR_EACH(host, &hosts)
        puts(*host);
    return true;
}

static bool show_hostlist(const struct control_request *request, struct error *err)
{
    AUTO(strings) hosts = {0};
    if (!read_hosts(request, &hosts, err))
        return false;
    AUTO_FREE char *list = hostlist_fold(&hosts);
    puts(list);
    return true;
}

static bool find_named(struct client *client, const struct control_request *request,
                       struct answer *found, struct error *err)
{
    AUTO(selection) selection = {.states = request->words[0] ? 0 : UNFINISHED_STATES,
                                 .of_all_users = !request->verb};
    for (char *const *word = request->words; *word; word++) {
        const char *ids = strncasecmp(*word, "jobid=", 6) == 0 ? *word + 6 : *word;
        if (!select_ids_or_own_task(&selection, ids, err))
            return false;
    }
    if (!client_open(client, err) || !jobs_find(client, &selection, !request->verb, found, err))
        return false;
    return found->jobs.count || !request->words[0] || error_set(err, "Invalid job id specified");
}

static bool show_jobs(const struct control_request *request, struct error *err)
{
    AUTO(client) client = {0};
    AUTO(answer) found = {0};
    if (!find_named(&client, request, &found, err))
        return false;
    AUTO(row_format) row_format = row_format_of(false);
    FOR_EACH(job, &found.jobs)
        record_print(job_kinds,
                     job->array_id ? "JobId ArrayJobId ArrayTaskId " JOB_LAYOUT
                                   : "JobId " JOB_LAYOUT,
                     request->one_line, job_fact, &(struct job_row){job, 1, &row_format});
    if (!found.jobs.count)
        puts("No jobs in the system");
    return true;
}

static bool change_jobs(const struct control_request *request, struct error *err)
{
    if (!request->words[0])
        return error_set(err, "name the job");
    signal(SIGTERM, SIG_IGN); /* a job that requeues itself must see this succeed */
    AUTO(client) client = {0};
    AUTO(answer) found = {0};
    return find_named(&client, request, &found, err) &&
           (request->verb != ASK_REQUEUE || jobs_change(&client, &found, ASK_RETRY, err)) &&
           jobs_change(&client, &found, request->verb, err);
}

static bool show_node(const struct control_request *request, struct error *err)
{
    AUTO(node) node = {0};
    if (!node_look(&node, err))
        return false;
    record_print(node_kinds,
                 "NodeName\nCPUAlloc CPUTot\nGres\nGresUsed\nNodeAddr NodeHostName\n"
                 "RealMemory AllocMem FreeMem\nState\nPartitions",
                 request->one_line, node_fact, &node);
    return true;
}

static bool show_partition(const struct control_request *request, struct error *err)
{
    AUTO(node) node = {0};
    if (!node_look(&node, err))
        return false;
    AUTO_FREE char *text = text_format("Nodes=%s State=UP TotalCPUs=%lld TotalNodes=1", node.host,
                                       (long long)node.cpus);
    printf("PartitionName=gpulot%sDefault=YES MaxTime=UNLIMITED %s\n",
           request->one_line ? " " : "\n   ", text);
    return true;
}

static bool show_configuration(const struct control_request *request, struct error *err)
{
    (void)request, (void)err;
    printf("%-23s = gpulot\n%-23s = %d\n%-23s = " SLURM_RELEASE "\n", "ClusterName", "MaxArraySize",
           LARGEST_ARRAY_INDEX + 1, "SLURM_VERSION");
    return true;
}

static bool ping(const struct control_request *request, struct error *err)
{
    (void)request;
    AUTO(client) client = {0};
    AUTO(answer) answer = {0};
    if (!client_open(&client, err) ||
        !client_ask(&client, &(struct question){.verb = ASK_STATUS}, &answer, err))
        return false;
    AUTO_FREE char *host = short_host_name();
    printf("Slurmctld(primary) at %s is UP\n", host);
    return true;
}

/* A name may be abbreviated; the first match wins. */
static const struct request_kind {
    const char *name;
    bool (*handle)(const struct control_request *request, struct error *err);
    enum verb verb;
    bool shows; /* it follows "show" */
} request_kinds[] = {
    {"hostnames", show_hostnames, .shows = true},
    {"hostlist", show_hostlist, .shows = true},
    {"jobs", show_jobs, .shows = true},
    {"jobid", show_jobs, .shows = true},
    {"nodes", show_node, .shows = true},
    {"partitions", show_partition, .shows = true},
    {"configuration", show_configuration, .shows = true},
    {"hold", change_jobs, ASK_HOLD},
    {"uhold", change_jobs, ASK_HOLD},
    {"release", change_jobs, ASK_RELEASE},
    {"requeue", change_jobs, ASK_REQUEUE},
    {"suspend", change_jobs, ASK_SUSPEND},
    {"resume", change_jobs, ASK_RESUME},
    {"ping", ping},
};

static bool handle(struct strings *words, struct control_request *request, struct error *err)
{
    bool shows = words->count && strcasecmp(words->items[0], "show") == 0;
    char *value = words->count > shows ? words->items[shows] : NULL;
    AUTO_FREE char *name = text_slice(or_empty(value), strcspn(or_empty(value), "="));
    for (size_t i = 0; value && strlen(name) >= 3 && i < COUNT(request_kinds); i++) {
        const struct request_kind *kind = &request_kinds[i];
        if (kind->shows != shows || strncasecmp(kind->name, name, strlen(name)) != 0)
            continue;
        bool joined = value[strlen(name)]; /* "show job=12" */
        if (joined)
            text_replace(&words->items[shows], text_copy(value + strlen(name) + 1));
        request->words = words->items + shows + !joined;
        request->verb = kind->verb;
        return kind->handle(request, err);
    }
    return error_set(err, "gpulot's scontrol has no request '%s%s'; see `scontrol --help`",
                     shows ? "show " : "", name);
}

static int run(char **argv, struct error *err)
{
    struct control_request request = {0};
    AUTO(strings) words = {0};
    int status;
    if (!flags_read(&scontrol_command, argv, options, take_flag, &request, &words, &status, err))
        return status;
    if (words.count && text_equal(words.items[0], "version"))
        return print_slurm_version();
    return handle(&words, &request, err) ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct slurm_command scontrol_command = {
    "scontrol",
    "Usage: scontrol [--oneliner] show job [ID] | node | partition | config\n"
    "       scontrol show hostnames [LIST] | hostlist NAMES\n"
    "       scontrol hold ID... | release ID... | requeue ID... | ping\n"
    "       scontrol suspend ID... | resume ID...\n\n"
    "Example:\n  MASTER_ADDR=$(scontrol show hostnames | head -n 1)\n",
    run,
};
