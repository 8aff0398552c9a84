/* The report for a terminal. Failures come last, so that they are what stays on the screen. */

#include "base/table.h"
#include "ui/report/formats.h"
#include "ui/report/sentences.h"

enum {
    SHOWN_BATCHES = 8,
    SHOWN_ADVICES = 5,
    SHOWN_FAILURES = 10
};

static PRINTF(2, 3) void line(FILE *out, const char *pattern, ...)
{
    AUTO_FREE char *text = FORMAT_ARGUMENTS(pattern);
    AUTO_FREE char *safe = text_printable(text);
    fprintf(out, "%s\n", safe);
}

static void print_grid(FILE *out, const struct grid *grid)
{
    if (!grid->cells.count)
        return;
    fputc('\n', out);
    table_print(out, &grid->cells, grid->columns);
}

static void print_rest(FILE *out, size_t count, size_t shown)
{
    if (count > shown)
        line(out, "  ... and %zu more: name fewer jobs, or use --html or --json", count - shown);
}

static void print_advice(FILE *out, const struct analysis *report, const struct advice *advice)
{
    AUTO_FREE char *jobs = describe_jobs(report, &advice->jobs);
    fputc('\n', out);
    line(out, "Advice for %s:", jobs);
    FOR_EACH(sentence, &advice->sentences)
        line(out, "  %s", *sentence);
}

static void print_failure(FILE *out, const struct analysis *report, const struct failure *failure)
{
    AUTO_FREE char *jobs = describe_jobs(report, &failure->jobs);
    AUTO_FREE char *log = describe_log(report, failure);
    const char *earlier = earlier_error_line(failure);
    fputc('\n', out);
    line(out, "%zu job%s: %s", failure->jobs.count, plural((int64_t)failure->jobs.count),
         failure->title);
    line(out, "  %s", jobs);
    AUTO(strings) values = {0};
    describe_values(report, failure, &values);
    FOR_EACH(text, &values)
        line(out, "  %s", *text);
    if (log)
        line(out, "  %s", log);
    if (earlier) {
        line(out, "  | %s", earlier);
        line(out, "  ...");
    }
    FOR_EACH(text, &failure->lines)
        line(out, "  | %s", *text);
    if (failure->hint)
        line(out, "  %s", failure->hint);
    if (failure->retry)
        line(out, "  to run again: %s", failure->retry);
}

void report_print_text(FILE *out, const struct analysis *report)
{
    AUTO_FREE char *headline = describe_headline(&report->usage);
    AUTO(grid) facts = {0};
    AUTO(grid) cards = {0};
    AUTO(grid) batches = {0};
    table_of_facts(report, &facts);
    table_of_cards(report, &cards);
    table_of_batches(report, SHOWN_BATCHES, &batches);
    line(out, "%s", headline);
    print_grid(out, &facts);
    if (report->cards.count && report->usage.ran > 1)
        print_grid(out, &cards);
    if (report->batches.count > 1)
        print_grid(out, &batches);
    print_rest(out, report->batches.count, SHOWN_BATCHES);
    for (size_t i = 0; i < report->advices.count && i < SHOWN_ADVICES; i++)
        print_advice(out, report, &report->advices.items[i]);
    print_rest(out, report->advices.count, SHOWN_ADVICES);
    for (size_t i = 0; i < report->failures.count && i < SHOWN_FAILURES; i++)
        print_failure(out, report, &report->failures.items[i]);
    print_rest(out, report->failures.count, SHOWN_FAILURES);
    AUTO(strings) shared = {0};
    describe_shared_values(report, SHOWN_BATCHES, &shared);
    if (shared.count)
        fputc('\n', out);
    FOR_EACH(sentence, &shared)
        line(out, "%s", *sentence);
}
