/* What to ask for next time. */
#pragma once

#include "ui/report/group.h"

/* For jobs that were submitted together, or under like names, and asked for the same. */
struct advice {
    struct group jobs;
    struct strings sentences;
    struct strings options; /* all that they recommend, as arguments */
    int64_t to_a_card;      /* with those: how many fit on the card that holds fewest; or 0 */
    int64_t at_once;        /* and how many run on an idle machine; or 0 */
};

/* Those whose jobs wasted most come first. */
struct advices {
    LIST(struct advice);
    struct groups groups;
};

/* They point into `history`. */
void advices_find(struct advices *advices, const struct history *history);
void advices_free(struct advices *advices);
