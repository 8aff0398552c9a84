/* --query-gpu and --query-compute-apps: a line of CSV for each card, or for each process. */
#pragma once

#include "sim/smi/gpus.h"

struct query {
    LIST(struct query_field);
    bool of_processes, has_header, has_units;
};

/* Reads the values of --query-* and --format. Returns false, having said why, if one is bad. */
bool query_parse(struct query *query, bool of_processes, const char *fields, const char *format);
void query_print_header(const struct query *query);
void query_print_rows(const struct query *query, const struct devices *cards);
/* Prints the names of the fields that a query may ask for. */
void query_print_help(bool of_processes);
void query_free(struct query *query);
