/* The claims of a keeper's user on all GPUs, which max_gpus bounds while an automatic lot grows. */
#pragma once

#include "node/keeper/running_job.h"

struct user_claims {
    struct claimants claimants; /* a whole GPU has the size of the largest one */
    int64_t own_pid;            /* of those that are this job's */
    int64_t left_mib;           /* of the lot's allowance; negative if they exceed it */
};

/* Replaces `claims`. Without a limit it reads nothing, and leaves more than any lot could take. */
void user_claims_read(const struct keeper *keeper, struct user_claims *claims);
/* Whether all of the user's jobs wait to grow, and this is the one that must give way. */
bool user_claims_must_give_way(const struct user_claims *claims);
void user_claims_free(struct user_claims *claims);

/* Keeps the user's queued jobs from taking what this job waits for. Call it again on each tick. */
void user_limit_wait(struct keeper *keeper);
void user_limit_end_wait(struct keeper *keeper);
