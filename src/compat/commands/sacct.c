/* sacct: how jobs have ended. A job has one line, as with Slurm's --allocations. */

#include <stdio.h>

#include "compat/commands/columns.h"
#include "compat/commands/flags.h"
#include "compat/commands/job_fields.h"
#include "compat/commands/jobs.h"
#include "compat/sbatch/values.h"

#define USUAL_FORMAT "JobID,JobName,Partition,Account,AllocCPUS,State,ExitCode"
#define BRIEF_FORMAT "JobID,State,ExitCode"

enum {
    FLAG_NAME = FLAG_OWN,
    FLAG_DELIMITER,
    WIDEST_FIELD = 4096
};

static const struct column_kind kinds[] = {
    {"Account", 0, FACT_EMPTY, NULL, 10},
    {"AllocCPUS", 0, FACT_CPUS, NULL, 10},
    {"AllocTRES", 0, FACT_TRES, NULL, 10},
    {"AveRSS", 0, FACT_EMPTY, NULL, 10},
    {"Cluster", 0, FACT_CLUSTER, NULL, 10},
    {"Comment", 0, FACT_EMPTY, NULL, 14},
    {"DerivedExitCode", 0, FACT_EXIT_CODE, NULL, 15},
    {"Elapsed", 0, FACT_ELAPSED, NULL, 10},
    {"ElapsedRaw", 0, FACT_ELAPSED_SECONDS, NULL, 10},
    {"Eligible", 0, FACT_ELIGIBLE, NULL, 19},
    {"End", 0, FACT_FINISHED, NULL, 19},
    {"ExitCode", 0, FACT_EXIT_CODE, NULL, 8},
    {"JobID", 0, FACT_ID, NULL, -12},
    {"JobIDRaw", 0, FACT_RAW_ID, NULL, -12},
    {"JobName", 0, FACT_NAME, NULL, 10},
    {"MaxRSS", 0, FACT_EMPTY, NULL, 10},
    {"MaxVMSize", 0, FACT_EMPTY, NULL, 10},
    {"NCPUS", 0, FACT_CPUS, NULL, 10},
    {"NNodes", 0, FACT_ONE, NULL, 8},
    {"NodeList", 0, FACT_NODE_OR_NONE, NULL, 15},
    {"NTasks", 0, FACT_EMPTY, NULL, 8},
    {"Partition", 0, FACT_CLUSTER, NULL, 10},
    {"Priority", 0, FACT_PRIORITY, NULL, 10},
    {"QOS", 0, FACT_EMPTY, NULL, 10},
    {"Reason", 0, FACT_REASON, NULL, 22},
    {"ReqCPUS", 0, FACT_CPUS, NULL, 8},
    {"ReqMem", 0, FACT_MEMORY, NULL, 10},
    {"ReqTRES", 0, FACT_TRES, NULL, 10},
    {"Start", 0, FACT_STARTED, NULL, 19},
    {"State", 0, FACT_STATE, NULL, 10},
    {"StdErr", 0, FACT_ERROR, NULL, 20},
    {"StdOut", 0, FACT_OUTPUT, NULL, 20},
    {"Submit", 0, FACT_SUBMITTED, NULL, 19},
    {"Timelimit", 0, FACT_LIMIT, NULL, 10},
    {"TimelimitRaw", 0, FACT_LIMIT_MINUTES, NULL, 12},
    {"TotalCPU", 0, FACT_EMPTY, NULL, 10},
    {"UID", 0, FACT_UID, NULL, 6},
    {"User", 0, FACT_USER, NULL, 9},
    {"WorkDir", 0, FACT_DIRECTORY, NULL, 20},
    {0},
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
    {"fields", TEXT_VALUE, 'o'},
    {"format", TEXT_VALUE, 'o'},
    {"jobs", TEXT_VALUE, 'j'},
    {"local", NO_VALUE, FLAG_IGNORED},
    {"name", TEXT_VALUE, FLAG_NAME},
    {"noconvert", NO_VALUE, FLAG_IGNORED},
    {"noheader", NO_VALUE, 'n'},
    {"parsable", NO_VALUE, 'p'},
    {"parsable2", NO_VALUE, 'P'},
    {"partition", TEXT_VALUE, 'r'},
    {"starttime", TEXT_VALUE, 'S'},
    {"state", TEXT_VALUE, 's'},
    {"uid", TEXT_VALUE, 'u'},
    {"user", TEXT_VALUE, 'u'},
    {0},
};

struct report {
    struct selection selection;
    struct strings fields;
    char *delimiter;
    int style;                /* 0, 'p' or 'P' */
    int64_t since_s, until_s; /* since 1970, or 0 */
    bool no_heading;
    struct columns columns;
    struct row_format row_format;
};

static void report_free(struct report *report)
{
    selection_free(&report->selection);
    strings_free(&report->fields);
    columns_free(&report->columns);
    row_format_free(&report->row_format);
    free(report->delimiter);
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

static bool take_flag(int flag, const char *value, void *context, struct error *err)
{
    struct report *report = context;
    report->no_heading |= flag == 'n';
    report->selection.with_history |= flag == 'D';
    if (flag == 'p' || flag == 'P')
        report->style = flag;
    else if (flag == 'o' || flag == 'b')
        strings_split(&report->fields, flag == 'b' ? BRIEF_FORMAT : value, ", ");
    else if (flag == FLAG_DELIMITER)
        text_replace(&report->delimiter, text_copy(value));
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

/* Each field is "NAME" or "NAME%WIDTH". */
static bool read_fields(struct report *report, struct error *err)
{
    const char *usual = getenv("SACCT_FORMAT");
    if (!report->fields.count)
        strings_split(&report->fields, usual ? usual : USUAL_FORMAT, ", ");
    const char *gap = !report->style ? " " : report->delimiter ? report->delimiter : "|";
    report->columns.marks_cuts = true;
    FOR_EACH(field, &report->fields) {
        char *given = *field;
        const struct column_kind *kind = column_named(kinds, strsep(&given, "%"), err);
        if (!kind)
            return false;
        int64_t width = kind->width;
        if (given && !text_to_integer(given, -WIDEST_FIELD, WIDEST_FIELD, &width))
            return error_set(err, "'%s' is not a width for %s", given, kind->name);
        bool bare = report->style == 'P' && !field[1];
        *LIST_ADD(&report->columns) = (struct table_column){
            kind, report->style ? 0 : abs((int)width), width > 0, text_copy(bare ? "" : gap)};
    }
    return true;
}

static void print_heading(const struct report *report)
{
    columns_print(&report->columns, job_fact, NULL);
    if (report->style)
        return;
    FOR_EACH(column, &report->columns) {
        for (int i = 0; i < column->width; i++)
            putchar('-');
        putchar(' ');
    }
    putchar('\n');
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
    if (!read_fields(report, err) || !client_open(&client, err) ||
        !jobs_find(&client, &report->selection, columns_need_detail(&report->columns), &found, err))
        return false;
    if (!report->no_heading)
        print_heading(report);
    FOR_EACH(job, &found.jobs)
        if (is_in_period(report, job))
            columns_print(&report->columns, job_fact,
                          &(struct job_row){job, 1, &report->row_format});
    return true;
}

static int run(char **argv, struct error *err)
{
    AUTO(report) report = {.row_format = row_format_of(false)};
    AUTO(strings) operands = {0};
    int status;
    if (!flags_read(&sacct_command, argv, options, take_flag, &report, &operands, &status, err))
        return status;
    if (operands.count)
        error_set(err, "'%s' is not an option; name jobs with -j", operands.items[0]);
    return !operands.count && print_report(&report, err) ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct slurm_command sacct_command = {
    "sacct",
    "Usage: sacct [OPTION...]\n\n"
    "Lists today's jobs, or those that are named, finished or not.\n\n"
    "  -j, --jobs IDS    --name NAMES    -s, --state STATES    -S, --starttime    -E, --endtime\n"
    "  -r, --partition NAMES    -A, --accounts NAMES\n"
    "  -o, --format JobID,State%20    -b, --brief    -n, --noheader\n"
    "  -p, --parsable    -P, --parsable2    --delimiter TEXT\n"
    "  -D, --duplicates    also a line for each earlier attempt of a job that ran again\n\n"
    "Example:\n  sacct -j 12 -n -P -o State,ExitCode\n",
    run,
};
