/* sacct: how jobs have ended. A job has one line, as with Slurm's --allocations. */

#include <ctype.h>
#include <stdio.h>

#include "compat/commands/account_table.h"
#include "compat/commands/flags.h"
#include "compat/commands/hostlist.h"
#include "compat/commands/job_fields.h"
#include "compat/commands/jobs.h"
#include "compat/commands/sacct_columns.h"
#include "compat/sbatch/values.h"

#define USUAL_FORMAT "JobID,JobName,Partition,Account,AllocCPUS,State,ExitCode"
#define BRIEF_FORMAT "JobID,State,ExitCode"
#define LONG_FORMAT                                                                               \
    "JobID,JobIDRaw,JobName,Partition,MaxVMSize,MaxVMSizeNode,MaxVMSizeTask,AveVMSize,MaxRSS,"    \
    "MaxRSSNode,MaxRSSTask,AveRSS,MaxPages,MaxPagesNode,MaxPagesTask,AvePages,MinCPU,"            \
    "MinCPUNode,MinCPUTask,AveCPU,NTasks,AllocCPUS,Elapsed,State,ExitCode,AveCPUFreq,"            \
    "ReqCPUFreqMin,ReqCPUFreqMax,ReqCPUFreqGov,ReqMem,ConsumedEnergy,MaxDiskRead,"                \
    "MaxDiskReadNode,MaxDiskReadTask,AveDiskRead,MaxDiskWrite,MaxDiskWriteNode,MaxDiskWriteTask," \
    "AveDiskWrite,ReqTRES,AllocTRES,TRESUsageInAve,TRESUsageInMax,TRESUsageInMaxNode,"            \
    "TRESUsageInMaxTask,TRESUsageInMin,TRESUsageInMinNode,TRESUsageInMinTask,TRESUsageInTot,"     \
    "TRESUsageOutMax,TRESUsageOutMaxNode,TRESUsageOutMaxTask,TRESUsageOutAve,TRESUsageOutTot"

enum {
    FLAG_NAME = FLAG_OWN,
    FLAG_DELIMITER,
    FLAG_NO_CONVERT,
    FLAG_UNITS,
};

static const struct query_option options[] = {
    {"accounts", TEXT_VALUE, 'A'},
    {"allclusters", NO_VALUE, 'L'},
    {"allocations", NO_VALUE, 'X'},
    {"allusers", NO_VALUE, 'a'},
    {"array", NO_VALUE, FLAG_IGNORED},
    {"brief", NO_VALUE, 'b'},
    {"clusters", TEXT_VALUE, 'M'},
    {"delimiter", TEXT_VALUE, FLAG_DELIMITER},
    {"duplicates", NO_VALUE, 'D'},
    {"endtime", TEXT_VALUE, 'E'},
    {"federation", NO_VALUE, FLAG_IGNORED},
    {"fields", TEXT_VALUE, 'o'},
    {"format", TEXT_VALUE, 'o'},
    {"helpformat", NO_VALUE, 'e'},
    {"jobs", TEXT_VALUE, 'j'},
    {"local", NO_VALUE, FLAG_IGNORED},
    {"long", NO_VALUE, 'l'},
    {"name", TEXT_VALUE, FLAG_NAME},
    {"noconvert", NO_VALUE, FLAG_NO_CONVERT},
    {"nodelist", TEXT_VALUE, 'N'},
    {"noheader", NO_VALUE, 'n'},
    {"parsable", NO_VALUE, 'p'},
    {"parsable2", NO_VALUE, 'P'},
    {"partition", TEXT_VALUE, 'r'},
    {"qos", TEXT_VALUE, 'q'},
    {"starttime", TEXT_VALUE, 'S'},
    {"state", TEXT_VALUE, 's'},
    {"uid", TEXT_VALUE, 'u'},
    {"units", TEXT_VALUE, FLAG_UNITS},
    {"user", TEXT_VALUE, 'u'},
    {0},
};

struct report {
    struct selection selection;
    int64_t since_s, until_s; /* since 1970, or 0 */
    bool lists_fields;
    struct account_table table;
    struct row_format row_format;
};

static void report_free(struct report *report)
{
    selection_free(&report->selection);
    account_table_free(&report->table);
    row_format_free(&report->row_format);
}

/* Treats a step id such as "12.0" as its job's id. */
static bool select_jobs_of_steps(struct selection *selection, const char *list, struct error *err)
{
    AUTO(buffer) jobs = {0};
    for (const char *at = list; *at; at += strcspn(at, ",")) {
        size_t length = strcspn(at, ".");
        buffer_add(&jobs, at, length);
        at += length;
    }
    return select_ids(selection, or_empty(jobs.data), err);
}

static bool set_unit(struct row_format *format, const char *value, struct error *err)
{
    format->unit = (char)toupper((unsigned char)*value);
    return (strlen(value) == 1 && strchr("KMGTP", format->unit)) ||
           error_set(err, "--units: '%s' is not one of K, M, G, T and P", value);
}

static bool take_flag(int flag, const char *value, void *context, struct error *err)
{
    struct report *report = context;
    account_table_take_flag(&report->table, flag);
    report->selection.with_history |= flag == 'D';
    report->lists_fields |= flag == 'e';
    report->row_format.in_bytes |= flag == FLAG_NO_CONVERT;
    if (flag == 'o' || flag == 'b' || flag == 'l')
        strings_split(&report->table.fields,
                      flag == 'b'   ? BRIEF_FORMAT
                      : flag == 'l' ? LONG_FORMAT
                                    : value,
                      ", ");
    else if (flag == FLAG_DELIMITER)
        text_replace(&report->table.delimiter, text_copy(value));
    else if (flag == FLAG_UNITS || flag == FLAG_NO_CONVERT)
        return set_unit(&report->row_format, flag == FLAG_UNITS ? value : "M", err);
    else if (flag == 'N')
        return hostlist_expand(value, &report->selection.hosts, err);
    else if (flag == 'q')
        strings_split(&report->selection.qos_names, value, ",");
    else if (flag == 'a')
        report->selection.of_all_users = true;
    else if (flag == 'u')
        select_users(&report->selection, value);
    else if (flag == FLAG_NAME)
        strings_split(&report->selection.names, value, ",");
    else if (flag == 'r')
        strings_split(&report->selection.partitions, value, ",");
    else if (flag == 'A')
        strings_split(&report->selection.accounts, value, ",");
    else if (flag == 'S' || flag == 'E')
        return parse_past_time(value, report->row_format.now_ms / 1000,
                               flag == 'S' ? &report->since_s : &report->until_s, err);
    else if (flag == 's')
        return select_states(&report->selection, value, err);
    else if (flag == 'j')
        return select_jobs_of_steps(&report->selection, value, err);
    return true;
}

static void print_field_names(void)
{
    for (size_t i = 0; sacct_columns[i].name; i++)
        printf("%-19s%c", sacct_columns[i].name,
               i % 4 == 3 || !sacct_columns[i + 1].name ? '\n' : ' ');
}

static bool is_in_period(const struct report *report, const struct job_view *job)
{
    return (!job_has_finished(job->state) || job->outcome.ended_ms / 1000 >= report->since_s) &&
           (!report->until_s || job->submitted_ms / 1000 <= report->until_s);
}

static bool print_report(struct report *report, struct error *err)
{
    AUTO(client) client = {0};
    AUTO(answer) found = {0};
    if (!report->since_s && !report->selection.ids.count &&
        !parse_past_time("today", report->row_format.now_ms / 1000, &report->since_s, err))
        return false;
    const char *usual = getenv("SACCT_FORMAT");
    const struct columns *columns = &report->table.columns;
    if (!account_table_prepare(&report->table, sacct_columns, usual ? usual : USUAL_FORMAT, err) ||
        !client_open(&client, err) ||
        !jobs_find(&client, &report->selection, columns_need_detail(columns), &found, err))
        return false;
    account_table_print_heading(&report->table);
    FOR_EACH(job, &found.jobs)
        if (is_in_period(report, job))
            columns_print(columns, job_fact, &(struct job_row){job, 1, &report->row_format});
    return true;
}

static int run(char **argv, struct error *err)
{
    AUTO(report) report = {.row_format = row_format_of(false)};
    AUTO(strings) operands = {0};
    int status;
    if (!flags_read(&sacct_command, argv, options, take_flag, &report, &operands, &status, err))
        return status;
    if (report.lists_fields) {
        print_field_names();
        return EXIT_SUCCESS;
    }
    if (operands.count)
        error_set(err, "'%s' is not an option; name jobs with -j", operands.items[0]);
    return !operands.count && print_report(&report, err) ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct slurm_command sacct_command = {
    "sacct",
    "Usage: sacct [OPTION...]\n\n"
    "Lists today's jobs, or those that are named, finished or not.\n\n"
    "  -j, --jobs IDS    --name NAMES    -s, --state STATES    -S, --starttime    -E, --endtime\n"
    "  -r, --partition NAMES    -A, --accounts NAMES    -q, --qos NAMES    -N, --nodelist HOSTS\n"
    "  -o, --format JobID,State%20    -b, --brief    -l, --long    -n, --noheader\n"
    "  -e, --helpformat    list the fields    --units K|M|G|T|P    --noconvert\n"
    "  -p, --parsable    -P, --parsable2    --delimiter TEXT\n"
    "  -D, --duplicates    also a line for each earlier attempt of a job that ran again\n\n"
    "Example:\n  sacct -j 12 -n -P -o State,ExitCode\n",
    run,
};
