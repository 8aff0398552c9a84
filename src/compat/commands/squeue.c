/* squeue: the jobs that wait or run. */

#include "compat/commands/columns.h"
#include "compat/commands/flags.h"
#include "compat/commands/hostlist.h"
#include "compat/commands/job_fields.h"
#include "compat/commands/jobs.h"

#define USUAL_FORMAT "%.18i %.9P %.8j %.8u %.2t %.10M %.6D %R"
#define LONG_FORMAT "%.18i %.9P %.8j %.8u %.8T %.10M %.9l %.6D %R"

enum {
    FLAG_ME = FLAG_OWN,
};

static const struct column_kind kinds[] = {
    {"Account", 'a', FACT_NULL, "ACCOUNT"},
    {"ArrayJobID", 'F', FACT_ARRAY_ID, "ARRAY_JOB_ID"},
    {"ArrayTaskID", 'K', FACT_ARRAY_INDEX, "ARRAY_TASK_ID"},
    {"BatchHost", 'B', FACT_NODE, "EXEC_HOST"},
    {"Cluster", 0, FACT_CLUSTER, "CLUSTER"},
    {"Command", 'o', FACT_COMMAND, "COMMAND"},
    {"Comment", 'k', FACT_NULL, "COMMENT"},
    {"EndTime", 'e', FACT_ENDED, "END_TIME"},
    {"Feature", 'f', FACT_NULL, "FEATURES"},
    {"JobArrayID", 'i', FACT_ID, "JOBID"},
    {"JobID", 'A', FACT_RAW_ID, "JOBID"},
    {"MinCPUs", 'c', FACT_CPUS, "MIN_CPUS"},
    {"MinMemory", 'm', FACT_MEMORY, "MIN_MEMORY"},
    {"Name", 'j', FACT_NAME, "NAME"},
    {"NodeList", 'N', FACT_NODE, "NODELIST"},
    {"NumCPUs", 'C', FACT_CPUS, "CPUS"},
    {"NumNodes", 'D', FACT_ONE, "NODES"},
    {"Partition", 'P', FACT_CLUSTER, "PARTITION"},
    {"PriorityLong", 'Q', FACT_PRIORITY, "PRIORITY"},
    {"QOS", 'q', FACT_NULL, "QOS"},
    {"Reason", 'r', FACT_REASON, "REASON"},
    {"ReasonList", 'R', FACT_NODE_OR_REASON, "NODELIST(REASON)"},
    {"RestartCnt", 0, FACT_RESTARTS, "RESTART_COUNT"},
    {"StartTime", 'S', FACT_STARTED, "START_TIME"},
    {"State", 'T', FACT_STATE, "STATE"},
    {"StateCompact", 't', FACT_STATE_CODE, "ST"},
    {"StdErr", 0, FACT_ERROR, "STDERR"},
    {"StdOut", 0, FACT_OUTPUT, "STDOUT"},
    {"SubmitTime", 'V', FACT_SUBMITTED, "SUBMIT_TIME"},
    {"TimeLeft", 'L', FACT_LEFT, "TIME_LEFT"},
    {"TimeLimit", 'l', FACT_LIMIT, "TIME_LIMIT"},
    {"TimeUsed", 'M', FACT_ELAPSED, "TIME"},
    {"UserID", 'U', FACT_UID, "UID"},
    {"UserName", 'u', FACT_USER, "USER"},
    {"WorkDir", 'Z', FACT_DIRECTORY, "WORK_DIR"},
    {"exit_code", 0, FACT_EXIT_CODE, "EXIT_CODE"},
    {"tres-alloc", 0, FACT_TRES, "TRES_ALLOC"},
    {"tres-per-node", 'b', FACT_GRES, "TRES_PER_NODE"},
    {0},
};

static const struct query_option options[] = {
    {"account", TEXT_VALUE, 'A'},
    {"all", NO_VALUE, 'a'},
    {"array", NO_VALUE, 'r'},
    {"clusters", TEXT_VALUE, 'M'},
    {"format", TEXT_VALUE, 'o'},
    {"Format", TEXT_VALUE, 'O'},
    {"jobs", OPTIONAL_VALUE, 'j'},
    {"local", NO_VALUE, FLAG_IGNORED},
    {"long", NO_VALUE, 'l'},
    {"me", NO_VALUE, FLAG_ME},
    {"name", TEXT_VALUE, 'n'},
    {"noconvert", NO_VALUE, FLAG_IGNORED},
    {"nodelist", TEXT_VALUE, 'w'},
    {"noheader", NO_VALUE, 'h'},
    {"partition", TEXT_VALUE, 'p'},
    {"qos", TEXT_VALUE, 'q'},
    {"sort", TEXT_VALUE, 'S'},
    {"states", TEXT_VALUE, 't'},
    {"user", TEXT_VALUE, 'u'},
    {"users", TEXT_VALUE, 'u'},
    {0},
};

struct listing {
    struct selection selection;
    char *format, *sort;
    bool by_name, is_long, no_heading, each_task;
    struct columns columns;
    struct row_format row_format;
};

static void listing_free(struct listing *listing)
{
    selection_free(&listing->selection);
    columns_free(&listing->columns);
    row_format_free(&listing->row_format);
    free(listing->format);
    free(listing->sort);
}

static bool take_flag(int flag, const char *value, void *context, struct error *err)
{
    struct listing *listing = context;
    listing->no_heading |= flag == 'h';
    listing->is_long |= flag == 'l';
    listing->each_task |= flag == 'r';
    if (flag == 'o' || flag == 'O') {
        text_replace(&listing->format, text_copy(value));
        listing->by_name = flag == 'O';
    } else if (flag == 'S') {
        text_replace(&listing->sort, text_copy(value));
    } else if (flag == 'u' || flag == FLAG_ME) {
        select_users(&listing->selection, flag == 'u' ? value : NULL);
    } else if (flag == 'n') {
        strings_split(&listing->selection.names, value, ",");
    } else if (flag == 'p') {
        strings_split(&listing->selection.partitions, value, ",");
    } else if (flag == 'A') {
        strings_split(&listing->selection.accounts, value, ",");
    } else if (flag == 'q') {
        strings_split(&listing->selection.qos_names, value, ",");
    } else if (flag == 'w') {
        return hostlist_expand(value, &listing->selection.hosts, err);
    } else if (flag == 't') {
        return select_states(&listing->selection, value, err);
    } else if (flag == 'j' && value) {
        return select_ids(&listing->selection, value, err);
    }
    return true;
}

static bool read_format(struct listing *listing, struct error *err)
{
    const char *format = listing->format;
    if (!format)
        format = listing->is_long ? LONG_FORMAT : getenv("SQUEUE_FORMAT");
    return (listing->by_name ? columns_by_name : columns_by_letter)(
        kinds, format ? format : USUAL_FORMAT, &listing->columns, err);
}

static const struct column_kind *kind_of(char letter)
{
    const struct column_kind *kind = kinds;
    while (kind->name && kind->letter != letter)
        kind++;
    return kind->name ? kind : NULL;
}

/* Orders by the letters of --sort, and then as Slurm does, with waiting jobs first. */
static int compare_rows(const void *a, const void *b, void *sort)
{
    const struct job_row *first = a, *second = b;
    const char *keys = or_empty(sort);
    for (const char *key = keys; *key; key++) {
        const struct column_kind *kind = kind_of(*key);
        if (!kind)
            continue;
        AUTO_FREE char *left = job_fact(first, kind->fact), *right = job_fact(second, kind->fact);
        int order = strverscmp(or_empty(left), or_empty(right));
        if (order)
            return key > keys && key[-1] == '-' ? -order : order;
    }
    if (first->job->state != second->job->state)
        return first->job->state < second->job->state ? -1 : 1;
    return (first->job->id > second->job->id) - (first->job->id < second->job->id);
}

static bool joins(const struct job_row *row, const struct job_view *job)
{
    return job->state < JOB_RUNNING && job->array_id && job->array_id == row->job->array_id &&
           job->state == row->job->state;
}

static void print_jobs(const struct listing *listing, const struct answer *found)
{
    AUTO_FREE struct job_row *rows = allocate(found->jobs.count + 1, sizeof *rows);
    size_t count = 0;
    FOR_EACH(job, &found->jobs) {
        if (count && !listing->each_task && joins(&rows[count - 1], job))
            rows[count - 1].count++;
        else
            rows[count++] = (struct job_row){job, 1, &listing->row_format};
    }
    qsort_r(rows, count, sizeof *rows, compare_rows, listing->sort);
    if (listing->is_long && !listing->no_heading)
        print_slurm_date();
    if (!listing->no_heading)
        columns_print(&listing->columns, job_fact, NULL);
    for (size_t i = 0; i < count; i++)
        columns_print(&listing->columns, job_fact, &rows[i]);
}

static bool list(struct listing *listing, const struct strings *operands, struct error *err)
{
    struct selection *selection = &listing->selection;
    FOR_EACH(operand, operands) /* the value of "-j 12" */
        if (!select_ids(selection, *operand, err))
            return false;
    if (!selection->states)
        selection->states = UNFINISHED_STATES;
    AUTO(client) client = {0};
    AUTO(answer) found = {0};
    if (!read_format(listing, err) || !client_open(&client, err) ||
        !jobs_find(&client, selection, columns_need_detail(&listing->columns), &found, err))
        return false;
    if (selection->ids.count == 1 && !found.ids.count)
        return error_set(err, "Invalid job id specified");
    listing->row_format = row_format_of(true);
    print_jobs(listing, &found);
    return true;
}

static int run(char **argv, struct error *err)
{
    AUTO(listing) listing = {.selection.of_all_users = true};
    AUTO(strings) operands = {0};
    int status;
    if (!flags_read(&squeue_command, argv, options, take_flag, &listing, &operands, &status, err))
        return status;
    return list(&listing, &operands, err) ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct slurm_command squeue_command = {
    "squeue",
    "Usage: squeue [OPTION...]\n\n"
    "Lists the jobs that wait or run.\n\n"
    "  -j, --jobs IDS    -n, --name NAMES    -t, --states STATES|all    -u, --user USERS    --me\n"
    "  -p, --partition NAMES    -A, --account NAMES    -q, --qos NAMES    -w, --nodelist HOSTS\n"
    "  -o, --format '%i %T'    -O, --Format JobID,State    -l, --long    -h, --noheader\n"
    "  -r, --array       a line for each task    -S, --sort LETTERS\n\n"
    "Example:\n  squeue --noheader --jobs 12 --format %T\n",
    run,
};
