/* The fields that squeue, sacct and scontrol print for a job, in Slurm's notation. */
#pragma once

#include "compat/commands/columns.h"
#include "queue/protocol/protocol.h"

enum fact {
    FACT_FIXED, /* the field has its own text */
    FACT_USER,
    FACT_UID,
    FACT_USER_AND_UID,
    FACT_GROUP, /* the user's primary one */
    FACT_GID,
    FACT_GROUP_AND_GID,
    FACT_ID,     /* "12_3" */
    FACT_RAW_ID, /* "15" */
    FACT_ARRAY_ID,
    FACT_ARRAY_INDEX,
    FACT_NAME,
    FACT_STATE,
    FACT_STATE_CODE,
    FACT_REASON,
    FACT_NODE,
    FACT_HOST,
    FACT_BATCH_HOST,
    FACT_PLANNED_NODE,
    FACT_NODE_OR_NONE,
    FACT_NODE_OR_REASON,
    FACT_EXIT_CODE,
    FACT_WAIT_STATUS,
    FACT_RESTARTS,
    FACT_PRIORITY,
    FACT_PRIORITY_FRACTION,
    FACT_NICE,
    FACT_THROTTLE,
    FACT_CPUS,
    FACT_MEMORY,
    FACT_GRES,
    FACT_TRES,
    FACT_USER_CPU, /* from here on, what it used; known once it has finished */
    FACT_SYSTEM_CPU,
    FACT_TOTAL_CPU,
    FACT_PEAK_RSS,
    FACT_PEAK_RSS_NODE,
    FACT_USED_TRES,
    FACT_ELAPSED, /* from here on, times */
    FACT_ELAPSED_SECONDS,
    FACT_CORE_TIME, /* its CPUs times the elapsed time */
    FACT_CORE_SECONDS,
    FACT_WAITED, /* since it was eligible */
    FACT_WAITED_CORE_TIME,
    FACT_WAITED_CORE_SECONDS,
    FACT_PENDING_SECONDS, /* since it was submitted */
    FACT_SUSPENDED,
    FACT_SUSPENDED_AT,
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
    FACT_INPUT,
    FACT_REQUEUE,
    FACT_IS_BATCH,
    FACT_ACCOUNT,
    FACT_QOS,
    FACT_COMMENT,
    FACT_FEATURES,
    FACT_DEPENDENCY,
    FACT_TASKS,
    FACT_TASKS_PER_NODE,
    FACT_CPUS_PER_TASK,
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
    bool terse;    /* squeue's "1:05" and "N/A", in place of "00:01:05" and "Unknown" */
    bool as_step;  /* show a job as its step "batch" */
    char unit;     /* of sizes, as for size_text() */
    bool in_bytes; /* sizes that were measured have no unit */
};

struct row_format row_format_of(bool terse);
void row_format_free(struct row_format *row_format);

/* The text of one field of a `struct job_row`; a cell_text function. */
char *job_fact(const void *row, int fact);
bool columns_need_detail(const struct columns *columns);
