/* What squeue, sacct and scontrol can say about a job, in Slurm's notation. */
#pragma once

#include "compat/commands/columns.h"
#include "queue/protocol/protocol.h"

enum fact {
    FACT_NULL, /* something that no job has here */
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
    FACT_ENDED,   /* or when its time will be up */
    FACT_COMMAND, /* from here on, they need a view with detail */
    FACT_DIRECTORY,
    FACT_OUTPUT,
    FACT_ERROR,
    FACT_REQUEUE,
};

/* One line of a table. */
struct job_row {
    const struct job_view *job;
    size_t count; /* more than one for waiting tasks of an array, which follow `job` in memory */
    const struct audience *audience;
};

/* What is the same for every row. */
struct audience {
    char *user, *host;
    int64_t now_ms;
    bool terse; /* squeue's "1:05" and "N/A", in place of "00:01:05" and "Unknown" */
};

struct audience audience_of(bool terse);
void audience_free(struct audience *audience);

/* A cell_text for a job_row. */
char *job_fact(const void *row, int fact);
bool columns_need_detail(const struct columns *columns);
