/* What jobs that ran out of GPU memory should ask for when they run again. */
#pragma once

#include "core/job/units.h"
#include "ui/report/history.h"

/* Zeroed, it has no job. */
struct shortfall {
    int64_t need_mib, lot_mib; /* the largest of each */
    card_set cards;
};

void shortfall_add(struct shortfall *shortfall, const struct past_job *job);

struct larger_lot {
    bool exists;         /* their cards can hold what they needed, as far as is known */
    struct label option; /* for --gpu-mem */
    int64_t most_mib;    /* what the largest of those cards has */
};

struct larger_lot shortfall_remedy(const struct shortfall *shortfall,
                                   const struct history *history);
