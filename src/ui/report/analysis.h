/* All that can be said of a history. Making it touches no file and no clock; gather.h brings the
 * history, and formats.h prints the result. */
#pragma once

#include "ui/report/advice.h"
#include "ui/report/failures.h"
#include "ui/report/usage.h"

/* It points into its history. */
struct analysis {
    const struct history *history;
    struct usage usage;
    struct groups batches; /* the latest first */
    struct {
        LIST(struct card_usage);
    } cards; /* those on offer, and any others that had a job */
    struct advices advices;
    struct failures failures;
};

void analysis_make(struct analysis *report, const struct history *history);
void analysis_free(struct analysis *report);
