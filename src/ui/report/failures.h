/* The jobs that went wrong, with like ones as one entry. */
#pragma once

#include "ui/report/group.h"

struct failure {
    struct group jobs; /* the last is the example */
    enum cause cause;
    bool is_mixed; /* they ended alike, but no two logs do */
    char *title;
    char *hint;           /* or NULL */
    char *retry;          /* a shell command, or NULL if it is not the reader's to run */
    struct strings lines; /* the end of the example's log, or if mixed the latest jobs' messages */
};

/* Those of the latest batch first, and there the largest first. */
struct failures {
    LIST(struct failure);
    struct groups groups;
};

/* They point into `history`. */
void failures_find(struct failures *failures, const struct history *history);
void failures_free(struct failures *failures);
