/* What jobs that ran out of GPU memory should ask for when they run again. */
#pragma once

#include "core/job/units.h"
#include "ui/report/history.h"

/* Initialise with zeros, then add each job. */
struct shortfall {
    int64_t need_mib, lot_mib; /* the largest of each */
    card_set cards;
};

void shortfall_add(struct shortfall *shortfall, const struct past_job *job);

struct larger_lot {
    bool exists;         /* false if the jobs are known to need more than their cards have */
    struct label option; /* for --gpu-mem */
    int64_t most_mib;    /* the usable memory of the largest of those cards */
};

/* Suggests a --gpu-mem that covers the need and is at least a third larger than before. */
struct larger_lot shortfall_suggest_lot(const struct shortfall *shortfall,
                                        const struct history *history);
