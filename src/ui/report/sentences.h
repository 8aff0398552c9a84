/* Sentences and tables shared by the text and HTML reports. Nothing here is escaped yet, and each
 * `char *` result is allocated. */
#pragma once

#include "core/job/units.h"
#include "ui/report/analysis.h"

/* Its cells, row after row. */
struct grid {
    size_t columns;
    struct strings cells;
};

void grid_free(struct grid *grid);

/* "500 jobs: 480 done, 20 failed" */
char *describe_headline(const struct usage *usage);
/* Fills `grid` with rows of a label and a sentence: the period, waits, run times and memory use. */
void table_of_facts(const struct analysis *report, struct grid *grid);
/* Each fills `grid` with a row of headings, then a row for each card or for the `most` latest
 * batches. */
void table_of_cards(const struct analysis *report, struct grid *grid);
void table_of_batches(const struct analysis *report, size_t most, struct grid *grid);

/* "jobs 1-500 (clip-*)" or "job 7 (train)" */
char *describe_jobs(const struct analysis *report, const struct group *jobs);
/* Adds the values that a failure's jobs share, or else a line with the values of each of a few. */
void describe_values(const struct analysis *report, const struct failure *failure,
                     struct strings *lines);
/* Adds a sentence for each of the `most` latest batches whose failures all share a value. */
void describe_shared_values(const struct analysis *report, size_t most, struct strings *lines);
/* What to say above a failure's log lines, or in their place. NULL if nothing. */
char *describe_log(const struct analysis *report, const struct failure *failure);
/* The error line by which the jobs were grouped, if it is not among the lines shown; else NULL. */
const char *earlier_error_line(const struct failure *failure);
