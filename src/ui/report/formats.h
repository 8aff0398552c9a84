/* The output formats, in text.c, html.c, json.c and csv.c. Each escapes users' text. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "ui/report/analysis.h"

void report_print_text(FILE *out, const struct analysis *report);
void report_print_html(FILE *out, const struct analysis *report);
json_t *report_json(const struct analysis *report);

/* CSV needs no analysis, so each job can be printed as it arrives, however many there are. The last
 * columns are the parameters in `param_names`. */
void csv_print_headings(FILE *out, const struct strings *param_names);
void csv_print_job(FILE *out, const struct job_view *job, const struct strings *param_names);
/* Returns `text` as an allocated CSV field, escaped so that no spreadsheet runs it as a formula. */
char *csv_field(const char *text);
