/* The jobs that went wrong, with similar failures grouped into one entry. */
#pragma once

#include "ui/report/group.h"

struct failure {
    struct group jobs; /* the last is the example */
    enum cause cause;
    bool is_mixed; /* they ended the same way, but each log has a different message */
    char *title;
    char *hint;           /* or NULL */
    char *retry;          /* a shell command; NULL for another user's jobs, or if none would help */
    struct strings lines; /* the end of the example's log, or if mixed the latest jobs' messages */
};

/* Sorted by batch, latest first, and within a batch by number of jobs, largest first. */
struct failures {
    LIST(struct failure);
    struct groups groups;
};

/* Fills in a zeroed `failures`. The result points into `history`, which must outlive it. */
void failures_find(struct failures *failures, const struct history *history);
void failures_free(struct failures *failures);
