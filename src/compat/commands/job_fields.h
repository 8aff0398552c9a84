/* The fields that squeue, sacct and scontrol print for a job, in Slurm's notation. */
#pragma once

#include "compat/commands/columns.h"
#include "queue/protocol/protocol.h"

enum fact {
    FACT_NULL, /* a field that gpulot's jobs do not have */
    FACT_EMPTY,
    FACT_ONE,
    FACT_CLUSTER, /* also the partition */
    FACT_USER,
    FACT_UID,
    FACT_USER_AND_UID,
    FACT_ID,     /* "12_3" */
    FACT_RAW_ID, /* "15" */
    FACT_ARRAY_ID,
    FACT_ARRAY_INDEX,
    FACT_NAME,
    FACT_STATE,
    FACT_STATE_CODE,
    FACT_REASON,
    FACT_NODE,
    FACT_NODE_OR_NONE,
    FACT_NODE_OR_REASON,
    FACT_EXIT_CODE,
    FACT_RESTARTS,
    FACT_PRIORITY,
    FACT_CPUS,
    FACT_MEMORY,
    FACT_GRES,
    FACT_TRES,
    FACT_ELAPSED, /* from here on, times */
    FACT_ELAPSED_SECONDS,
    FACT_LIMIT,
    FACT_LIMIT_MINUTES,
    FACT_LEFT,
    FACT_SUBMITTED,
    FACT_ELIGIBLE,
    FACT_STARTED,
    FACT_FINISHED,
    FACT_ENDED,   /* or, while it runs, when its time limit expires */
    FACT_COMMAND, /* from here on, the job must be fetched with detail */
    FACT_DIRECTORY,
    FACT_OUTPUT,
    FACT_ERROR,
    FACT_REQUEUE,
};

/* One line of a table. */
struct job_row {
    const struct job_view *job;
    size_t count; /* more than one for waiting tasks of an array, which follow `job` in memory */
    const struct row_format *row_format;
};

/* Formatting state shared by all rows. */
struct row_format {
    char *user, *host;
    int64_t now_ms;
    bool terse; /* squeue's "1:05" and "N/A", in place of "00:01:05" and "Unknown" */
};

struct row_format row_format_of(bool terse);
void row_format_free(struct row_format *row_format);

/* The text of one field of a `struct job_row`; a cell_text function. */
char *job_fact(const void *row, int fact);
bool columns_need_detail(const struct columns *columns);
