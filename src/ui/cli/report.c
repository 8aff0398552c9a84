/* gpulot report: what jobs used and wasted, why some failed, and what to ask for next time. */

#include <inttypes.h>

#include "base/terminal.h"
#include "ui/cli/commands.h"
#include "ui/cli/json.h"
#include "ui/cli/outages.h"
#include "ui/report/formats.h"
#include "ui/report/gather.h"

enum {
    USUAL_LINES = 5,
    MOST_LINES = 200
};

static const struct flag flags[] = {
    {"batch", NULL, "cover each ID's whole batch; with no ID, the latest batch", 'b'},
    {"everyone", NULL, "all users' jobs, if the system daemon serves them"},
    {"lines", "N", "show N lines of each log (default: 5; with 0, no log is read)", 'n'},
    {"like", "ID", "print only the ids of the jobs that failed in the same way as ID"},
    {"csv", NULL, "print CSV, one row for each job"},
    {"html", NULL, "print one self-contained page, with a timeline for each GPU"},
    {0},
};

/* The arguments with which another `report` would group the same jobs in the same way. */
static char *selection_of(const struct arguments *arguments, const struct question *question,
                          int64_t lines)
{
    struct buffer words = {0};
    buffer_add_text(&words, argument(arguments, "everyone") ? " --everyone" : "");
    buffer_add_text(&words, lines ? "" : " --lines 0");
    AUTO_FREE char *given = question->ids.count ? id_ranges_describe(&question->ids, SIZE_MAX)
                                                : strings_shell_line(&arguments->operands);
    if (*given)
        buffer_printf(&words, " %s%s", *given == '-' || strstr(given, " -") ? "-- " : "", given);
    return buffer_take(&words);
}

static bool print_like(const struct analysis *report, int64_t id, struct error *err)
{
    FOR_EACH(failure, &report->failures) {
        FOR_EACH(job, &failure->jobs) {
            if ((*job)->id != id)
                continue;
            AUTO(id_ranges) ids = {0};
            group_ids(&failure->jobs, &ids);
            FOR_EACH(range, &ids) {
                AUTO_FREE char *text = id_ranges_describe(&(struct id_ranges){range, 1}, 1);
                puts(text);
            }
            return true;
        }
    }
    return error_set(err, "job %" PRId64 " is not among the failures", id);
}

static void print_row(const struct job_view *job, void *has_begun)
{
    if (!*(bool *)has_begun)
        csv_print_headings(stdout);
    *(bool *)has_begun = true;
    csv_print_job(stdout, job);
}

static bool print_csv(struct client *client, struct question *question, struct error *err)
{
    bool has_begun = false;
    if (!client_list(client, question, print_row, &has_begun, err))
        return false;
    if (!has_begun)
        csv_print_headings(stdout);
    return true;
}

static int report(const struct arguments *arguments, struct error *err)
{
    int64_t lines = USUAL_LINES, like = 0;
    if (!argument_integer(arguments, "lines", 0, MOST_LINES, &lines, err) ||
        !argument_integer(arguments, "like", 1, INT64_MAX, &like, err))
        return EXIT_USAGE;
    bool json = argument(arguments, "json"), csv = argument(arguments, "csv");
    bool html = argument(arguments, "html");
    if (json + csv + html + (like > 0) > 1)
        return usage_error(err, "choose one of --json, --csv, --html and --like");
    AUTO(client) client = {.scope =
                               argument(arguments, "everyone") ? EVERYONES_JOBS : OWN_UNLESS_NAMED};
    AUTO(question) question = {0};
    select_operands(arguments, &question);
    if (!client_open(&client, err) ||
        (argument(arguments, "batch") && !gather_widen_to_batches(&client, &question, err)))
        return EXIT_FAILURE;
    if (csv)
        return print_csv(&client, &question, err) ? EXIT_SUCCESS : EXIT_FAILURE;

    AUTO(history) history = {.selection = selection_of(arguments, &question, lines)};
    AUTO(analysis) made = {0};
    if (!gather_history(&client, &question, lines > 0, &history, err))
        return EXIT_FAILURE;
    analysis_make(&made, &history);
    if (like)
        return print_like(&made, like, err) ? EXIT_SUCCESS : EXIT_FAILURE;
    terminal_adopt_locale();
    gather_log_lines(&made.failures, (size_t)lines);
    if (json)
        json_print(report_json(&made));
    else
        (html ? report_print_html : report_print_text)(stdout, &made);
    if (!json)
        outages_say(&client);
    return EXIT_SUCCESS;
}

const struct command report_command = {
    .name = "report",
    .usage = "report [OPTION...] [ID...]",
    .summary = "Show what jobs used and wasted, why some failed, and what to ask for",
    .details =
        "With no ID, it covers all your jobs. Similar failures are grouped into one entry, with\n"
        "the end of a log and a command to run them again.\n\n" IDS_HELP,
    .example = "gpulot report --batch\ngpulot report --html >report.html",
    .flags = {flags, json_flags},
    .run = report,
};
