/* The size of an automatic lot: how it was chosen, and how it has changed since. See
 * docs/reference/auto.md. */
#pragma once

#include "core/job/request.h"

/* The numbers of this enum are in the store. */
enum size_origin {
    SIZE_ASKED = 0,         /* the lot is not automatic */
    SIZE_AMPLE = 1,         /* a generous guess: nothing is known of its kind */
    SIZE_FROM_RUNNING = 2,  /* what jobs of its kind had reached before any had finished */
    SIZE_FROM_KIND = 3,     /* the peaks of finished jobs of its kind */
    SIZE_FROM_SAME_JOB = 4, /* the peaks of earlier runs of an identical job */
    SIZE_FROM_LAST_ATTEMPT = 5,
};

struct sizing {
    /* Set before the start. */
    int64_t origin;
    int64_t peaks; /* how many earlier peaks the size is based on */
    int64_t first_mib;
    int64_t least_mib; /* the lowest of those peaks; unused memory above it may be given up */
    int64_t requeue_up_to_mib; /* the largest lot for a further attempt; 0 if none is allowed */
    /* Set by the keeper. */
    int64_t lot_mib;
    int64_t settled;     /* its peak has been stable for long enough to rely on */
    int64_t awaited_mib; /* the lot that it last had to wait for */
    int64_t at_limit;    /* it was max_gpus, and not a card, that had no room for it */
    int64_t waits, waits_over;
    int64_t wait_began_ms; /* since 1970 */
    int64_t waited_ms;     /* the total of the waits that have ended */
    int64_t outgrown_mib;  /* what it needed when it was stopped to run again */
};

extern const struct field sizing_fields[];

static inline bool sizing_is_waiting(const struct sizing *sizing)
{
    return sizing->waits > sizing->waits_over;
}

/* A lot for a job that is known to need this much, and may need more. */
int64_t size_with_headroom(int64_t mib);
/* The first lot for a job, from the peaks of similar jobs. `count` is at least 1. Sorts the
 * array. */
int64_t size_from_peaks(int64_t *peaks_mib, size_t count);
/* Whether a peak that was reached `reached_after_ms` into the job, and has not risen for
 * `stood_ms`, is stable enough to rely on. */
bool peak_has_settled(int64_t reached_after_ms, int64_t stood_ms);
/* Whether a job has waited for so long that running it again elsewhere would have been quicker. */
bool wait_outweighs_rerun(int64_t ran_ms, int64_t waited_ms);

/* "ample", "running_jobs"...; NULL for SIZE_ASKED. */
const char *size_origin_name(int64_t origin);
/* "2 GiB, from the peaks of 12 finished jobs of its kind" */
char *sizing_describe(const struct sizing *sizing);
