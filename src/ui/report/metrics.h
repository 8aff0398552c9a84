/* The present state of the machine and the queue, in Prometheus's text format. A label is a GPU or
 * a state, and never a job or a user, so the number of series does not grow. */
#pragma once

#include "core/job/state.h"
#include "node/machine/survey.h"

struct metrics {
    const struct sample *sample; /* NULL if the driver did not answer */
    const struct survey *survey; /* NULL if `sample` is, or if the claims could not be read */
    card_set available;          /* the cards on which new jobs may start */
    bool has_daemon;             /* without one, the jobs are not known */
    int64_t in_state[JOB_STATE_COUNT];
    int64_t hit_lot;
};

void metrics_write(const struct metrics *metrics, struct buffer *out);
