/* On a host: the batch's attempts as jobs in the user's ordinary queue, which gives each its lot,
 * outlives the ssh connection, and alone knows whether a job has ended. */
#pragma once

#include "cluster/ssh/attempts.h"
#include "cluster/ssh/plan.h"
#include "queue/client/submission.h"

struct host_queue {
    struct spread_plan plan;
    struct client client;
    struct submission submission;
};

/* Reads the plan and connects. Free the zeroed `queue` even if this fails. */
bool host_queue_open(struct host_queue *queue, const char *run, struct error *err);
/* Makes `submission` ready for jobs that get the plan's directory and environment. */
bool host_queue_begin(struct host_queue *queue, struct error *err);
/* Reads the job at `offset` for this host, into a zeroed `source` and `spec`. */
bool host_queue_read_job(struct host_queue *queue, int64_t offset, struct spread_source *source,
                         struct job_spec *spec, struct error *err);
void host_queue_free(struct host_queue *queue);

/* Waits for this host's lock, and returns a descriptor to close, or -1. Attempts are changed only
 * under it, so a job that is found held is not one that is just being started. */
int host_queue_lock(const struct host_queue *queue, struct error *err);
/* Applies a verb such as ASK_RELEASE to one job. ASK_LIST leaves the job in `answer`, if any. */
bool host_queue_ask(struct host_queue *queue, enum verb verb, int64_t id, struct answer *answer,
                    struct error *err);

enum settle_wish {
    LEAVE_ATTEMPT,
    WITHDRAW_ATTEMPT, /* if it has not begun */
    END_ATTEMPT
};

enum settle_result {
    SETTLE_FAILED,
    SETTLE_MISSING,
    SETTLE_QUEUED,
    SETTLE_RUNNING,
    SETTLE_ENDED /* and its result is written */
};

/* Does what `wish` says, and writes the attempt's result if it has ended. Needs the lock. */
enum settle_result host_queue_settle(struct host_queue *queue, const struct attempt_entry *attempt,
                                     const struct spread_claim *claim, enum settle_wish wish,
                                     struct error *err);
