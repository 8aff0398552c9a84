#include "cluster/htcondor/hold_reason.h"

#include <inttypes.h>
#include <signal.h>

#define REQUESTED "request_gpumemory is %" PRId64 ". Raise it and release the job."

struct hold_reason hold_reason_of_fault(const char *cause)
{
    return (struct hold_reason){HOLD_FAULT, text_format("the job was not started: %s", cause)};
}

struct hold_reason hold_reason_of_outcome(const struct outcome *outcome, int64_t gpu_mem_mib,
                                          int64_t checkpoint_code)
{
    if (outcome->state == JOB_OVER_MEMORY)
        return (struct hold_reason){HOLD_OVER_REQUEST,
                                    text_format("the job was killed for using %" PRId64
                                                " MiB of GPU memory; " REQUESTED,
                                                outcome->peak_mib, gpu_mem_mib)};
    if (outcome->reason)
        return hold_reason_of_fault(outcome->reason);
    /* If another process filled the card, the job has been told, and a larger request won't
     * help. */
    if (!outcome->hit_lot || !gpu_mem_mib || outcome->card_full.culprits[0].kind)
        return (struct hold_reason){NO_HOLD};
    /* Frameworks often recover from a refused allocation by freeing their caches, so a refusal
     * alone is not a failure. Nor is being evicted afterwards. */
    if (!outcome->exit_code || outcome->exit_code == checkpoint_code ||
        outcome->signal == SIGTERM || outcome->signal == SIGKILL)
        return (struct hold_reason){
            NO_HOLD,
            text_format("note: the job was refused GPU memory that would have brought it to "
                        "%" PRId64 " MiB; request_gpumemory is %" PRId64,
                        outcome->wanted_mib, gpu_mem_mib)};
    return (struct hold_reason){
        HOLD_OVER_REQUEST,
        text_format("the job was refused GPU memory and then failed with status %" PRId64
                    ". It needed at least %" PRId64 " MiB; " REQUESTED,
                    outcome->exit_code, outcome->wanted_mib, gpu_mem_mib)};
}

void hold_reason_free(struct hold_reason *hold)
{
    text_replace(&hold->message, NULL);
}
