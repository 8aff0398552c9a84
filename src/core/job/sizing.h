/* The size of an automatic lot: where it came from, and what has become of it. See
 * docs/reference/auto.md. */
#pragma once

#include "core/job/request.h"

/* The numbers of this enum are in the store. */
enum size_origin {
    SIZE_ASKED = 0,         /* the lot is not automatic */
    SIZE_AMPLE = 1,         /* nothing is known of its kind */
    SIZE_FROM_RUNNING = 2,  /* what jobs of its kind had reached before any had finished */
    SIZE_FROM_KIND = 3,     /* the peaks of finished jobs of its kind */
    SIZE_FROM_SAME_JOB = 4, /* those of earlier runs of the very same job */
    SIZE_FROM_LAST_ATTEMPT = 5,
};

struct sizing {
    /* Set before the start. */
    int64_t origin;
    int64_t peaks; /* how many it came from */
    int64_t first_mib;
    int64_t least_mib; /* the lowest of those peaks: down to this, it spares what it does not use */
    int64_t requeue_up_to_mib; /* the largest lot of another attempt; 0 if there may be none */
    /* Set by the keeper. */
    int64_t lot_mib;
    int64_t settled;     /* its peak has stood for long enough to go by */
    int64_t awaited_mib; /* the lot that it last had to wait for */
    int64_t waits, waits_over;
    int64_t wait_began_ms; /* since 1970 */
    int64_t waited_ms;     /* in those that are over */
    int64_t outgrown_mib;  /* it was ended to run again, and needed so much */
};

extern const struct field sizing_fields[];

static inline bool sizing_is_waiting(const struct sizing *sizing)
{
    return sizing->waits > sizing->waits_over;
}

/* A lot for a job that is known to need this much, and may need more. */
int64_t size_with_headroom(int64_t mib);
/* A first lot for a job like those that had these peaks, of which there is at least one. Sorts. */
int64_t size_from_peaks(int64_t *peaks_mib, size_t count);
/* Whether a peak that was reached so long after the start has stood for long enough to go by. */
bool peak_has_settled(int64_t reached_after_ms, int64_t stood_ms);
/* Whether a job has waited for so long that running it again elsewhere would have been quicker. */
bool wait_outweighs_rerun(int64_t ran_ms, int64_t waited_ms);

/* "ample", "running_jobs"...; NULL for SIZE_ASKED. */
const char *size_origin_name(int64_t origin);
/* "2 GiB, from the peaks of 12 finished jobs of its kind" */
char *sizing_describe(const struct sizing *sizing);
