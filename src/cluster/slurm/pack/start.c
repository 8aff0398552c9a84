#include "cluster/slurm/pack/start.h"

#include "cluster/slurm/pack/allocations.h"
#include "cluster/slurm/pack/submit.h"

bool round_start(struct round *round, struct strings *jobs, struct error *err)
{
    if (!round_write_plan(round, err) || !submit_write_script(round, err))
        return false;
    AUTO_FREE char *refused = NULL;
    FOR_EACH(request, &round->plan.requests) {
        int64_t accepted = 0;
        for (char *job; accepted < request->count &&
                        (job = submit_allocation(round, request, &(struct strings){0}));
             accepted++)
            strings_take(jobs, job);
        if (accepted < request->count && !refused)
            refused = strings_shell_line(&request->options);
        request->count = accepted;
    }
    if (!jobs->count)
        return error_set(
            err, "sbatch refused an allocation with %s; your own options override these", refused);
    if (round_publish(round, err))
        return true;
    allocations_cancel(round, false);
    return false;
}
