/* The ways to print a report, each in the file of its name. Each escapes what users wrote. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "ui/report/analysis.h"

void report_print_text(FILE *out, const struct analysis *report);
void report_print_html(FILE *out, const struct analysis *report);
json_t *report_json(const struct analysis *report);

/* A row needs only its own job, so a history of any length is printed as it comes. */
void csv_print_headings(FILE *out);
void csv_print_job(FILE *out, const struct job_view *job);
/* Text as a field that no spreadsheet takes for a formula. */
char *csv_field(const char *text);
