/* The sentences and tables that the text and the page share. Nothing here is escaped yet. */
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
char *words_headline(const struct usage *usage);
/* A label and a sentence in each row. */
void words_facts(const struct analysis *report, struct grid *grid);
/* These have a row of headings, and for batches the `most` latest. */
void words_cards(const struct analysis *report, struct grid *grid);
void words_batches(const struct analysis *report, size_t most, struct grid *grid);

/* "jobs 1-500 (clip-*)" or "job 7 (train)" */
char *words_jobs(const struct analysis *report, const struct group *jobs);
/* What to say above a failure's log lines, or in their place. NULL if nothing. */
char *words_log(const struct analysis *report, const struct failure *failure);
/* The line for which its jobs were grouped, if that is not among those shown. Otherwise NULL. */
const char *words_earlier_line(const struct failure *failure);
