/* What to ask for next time. */
#pragma once

#include "ui/report/group.h"

/* Advice for jobs with the same request that were submitted together or have similar names. */
struct advice {
    struct group jobs;
    struct strings sentences;
    struct strings options; /* the recommended options, as command-line arguments */
    int64_t to_a_card;      /* with those options, the fewest jobs that fit on any card; or 0 */
    int64_t at_once;        /* with those options, how many run on an idle machine; or 0 */
};

/* Sorted by wasted GPU memory, highest first. */
struct advices {
    LIST(struct advice);
    struct groups groups;
};

/* Fills in a zeroed `advices`. The result points into `history`, which must outlive it. */
void advices_find(struct advices *advices, const struct history *history);
void advices_free(struct advices *advices);
