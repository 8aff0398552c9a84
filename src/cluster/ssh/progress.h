/* The state of every job and host of a run, worked out from the shared directory alone. */
#pragma once

#include "cluster/ssh/attempts.h"
#include "cluster/ssh/host_report.h"
#include "cluster/ssh/plan.h"

enum spread_state {
    SPREAD_WAITING, /* no host has it */
    SPREAD_QUEUED,  /* it waits for room in a host's queue */
    SPREAD_RUNNING,
    SPREAD_UNKNOWN, /* a host has it that cannot be asked */
    SPREAD_DONE,
    SPREAD_FAILED, /* in this run */
    SPREAD_STATE_COUNT
};

struct job_progress {
    const struct spread_job *job;
    enum spread_state state;
    struct attempt_entry attempt; /* its last one, or number 0 */
    struct spread_claim claim;
    struct spread_result result;
    struct host_progress *host; /* that has or had the attempt; may be NULL */
};

struct host_progress {
    const char *name;
    bool takes_jobs; /* it is in --hosts */
    struct host_report report;
    int64_t counts[SPREAD_STATE_COUNT];
    int64_t claims; /* how many attempts it has been seen to take */
};

struct spread_progress {
    struct spread_plan plan;
    struct spread_jobs list;
    struct {
        LIST(struct job_progress);
    } jobs;
    struct {
        LIST(struct host_progress);
    } hosts;
    int64_t counts[SPREAD_STATE_COUNT];
};

/* Reads a run into a zeroed `progress`, which must be freed even if this fails. */
bool spread_progress_open(struct spread_progress *progress, const char *run, struct error *err);
/* Reads what has changed since the last call. Set `plan` and `list` before the first. */
bool spread_progress_update(struct spread_progress *progress, struct error *err);
void spread_progress_free(struct spread_progress *progress);

const char *spread_state_name(enum spread_state state);
/* Why no host runs jobs of this kind, as the first one says; or NULL if one does, or may. */
char *spread_refusal(const struct spread_progress *progress, int64_t kind);
