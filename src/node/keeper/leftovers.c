#include "node/keeper/leftovers.h"

#include <inttypes.h>

#include "base/clock.h"
#include "node/keeper/job_processes.h"
#include "nvidia/checkpoint.h"

enum {
    MOST_NAMED = 5,
    SAMPLE_PATIENCE_MS = 1000,
};

/* False where the driver gives pids that we cannot see, or none, as in containers. */
static bool sample_shows_pids(const struct sample *sample)
{
    bool memory_is_used = false;
    FOR_EACH(process, &sample->processes)
        if (process->visible)
            return true;
    for (size_t i = 0; i < sample->gpu_count; i++)
        memory_is_used |= sample->gpus[i].used_mib > 0;
    return !memory_is_used;
}

static bool is_in_sample(const struct sample *sample, pid_t pid)
{
    FOR_EACH(process, &sample->processes)
        if (process->pid == pid)
            return true;
    return false;
}

/* Where the driver cannot tell, a process that has loaded CUDA counts as using the GPU. */
static void find_gpu_users(struct keeper *keeper, const struct processes *left,
                           struct processes *users)
{
    AUTO(processes) with_cuda = {0};
    FOR_EACH(process, left)
        if (keeper->launch->lot.gpus.count && checkpoint_may_apply(process->pid))
            *LIST_ADD(&with_cuda) = *process;
    bool driver_can_tell =
        with_cuda.count && keeper->sampler.page && !keeper->mps.directory &&
        sampler_read(&keeper->sampler, monotonic_us(), SAMPLE_PATIENCE_MS, keeper->sample) &&
        sample_shows_pids(keeper->sample);
    FOR_EACH(process, &with_cuda)
        if (!driver_can_tell || is_in_sample(keeper->sample, process->pid))
            *LIST_ADD(users) = *process;
}

static void add_name(struct strings *names, const struct process *process, bool uses_gpu)
{
    if (names->count < MOST_NAMED)
        strings_take(names, text_format("%s (pid %d%s)", process->name, process->pid,
                                        uses_gpu ? ", using the GPU" : ""));
}

/* Only names and pids: a command line may hold a secret, and logs get shared. */
static char *describe(const struct processes *left, const struct processes *gpu_users)
{
    AUTO(strings) names = {0};
    FOR_EACH(process, gpu_users)
        add_name(&names, process, true);
    FOR_EACH(process, left)
        if (!processes_contain(gpu_users, process->pid))
            add_name(&names, process, false);
    if (left->count > names.count)
        strings_take(&names, text_format("and %zu more", left->count - names.count));
    return strings_join(&names, ", ");
}

void leftovers_report(struct keeper *keeper)
{
    struct outcome *outcome = keeper->outcome;
    AUTO(processes) job = {0};
    AUTO(processes) left = {0};
    AUTO(processes) gpu_users = {0};
    if (outcome->leftovers || !job_processes_list(keeper, &job))
        return;
    /* gpulot's own helpers, such as the one that copies srun's input or a nested run's MPS service,
     * are not the user's work. */
    AUTO(processes) helpers = {0};
    FOR_EACH(process, &job)
        if (text_after(process->name, "gpulot-"))
            *LIST_ADD(&helpers) = *process;
    processes_add_descendants(&helpers, &job);
    FOR_EACH(process, &job)
        if (!processes_contain(&helpers, process->pid))
            *LIST_ADD(&left) = *process;
    if (!left.count)
        return;
    find_gpu_users(keeper, &left, &gpu_users);
    outcome->leftovers = describe(&left, &gpu_users);
    outcome->leftovers_used_gpu = gpu_users.count > 0;
    AUTO_FREE char *job_name = keeper->launch->id ? text_format("job %" PRId64, keeper->launch->id)
                                                  : text_copy(keeper->launch->spec.name);
    say("%s has exited, so what it left running is being ended: %s; " LEFTOVERS_ADVICE, job_name,
        outcome->leftovers);
}
