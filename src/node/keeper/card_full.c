#include "node/keeper/card_full.h"

#include <inttypes.h>

#include "base/file.h"
#include "node/keeper/record.h"
#include "node/machine/culprits.h"
#include "nvidia/devices.h"

static int64_t job_in_directory(const char *local_dir, const char *name, pid_t keeper)
{
    AUTO_FREE char *directory = path_join(local_dir, name);
    AUTO(strings) names = {0};
    list_directory(directory, &names);
    FOR_EACH(file, &names) {
        AUTO_FREE char *path = path_join(directory, *file);
        AUTO(record) record = {0};
        /* The files beside a record have suffixes. */
        if (!strchr(*file, '.') && record_is_locked(path) && record_read(path, &record) &&
            record.outcome.keeper_pid == keeper && !record.outcome.state)
            return record.launch.id;
    }
    return 0;
}

/* Only this user's records can be read. Under the system daemon they are among those of runs. */
static int64_t job_of_keeper(const void *local_dir, pid_t keeper)
{
    int64_t id = job_in_directory(local_dir, JOBS_DIRECTORY, keeper);
    return id ? id : job_in_directory(local_dir, RUNS_DIRECTORY, keeper);
}

static void tell_job(const struct launch *launch, const struct card_full *full)
{
    AUTO_FREE char *story = card_full_describe(full);
    if (launch->id)
        say("job %" PRId64 " %s", launch->id, story);
    else
        say("%s %s", launch->spec.name, story);
}

bool card_full_explain(struct keeper *keeper, const struct watchdog_usage *usage, bool last)
{
    struct watchdog_denial denial;
    if (!watchdog_denial(&keeper->watchdog, &denial))
        return false;
    const struct launch *launch = keeper->launch;
    const struct lot_gpu *gpu = &launch->lot.gpus.items[denial.gpu];
    AUTO_FREE char *node = nvidia_node_path(launch->device_dir, gpu->minor);
    struct failed_allocation failed = {
        .uuid = gpu->uuid,
        .node = node,
        .asked_mib = denial.asked_mib,
        .held_mib = denial.held_mib,
        .free_mib = denial.free_mib,
        .lot_mib = watchdog_lot_mib(&keeper->watchdog),
        .at_us = denial.at_us,
        .job_born = keeper->outcome->job_born,
        .job_of_keeper = job_of_keeper,
        .context = launch->local_dir,
    };
    if (!last && culprits_await_sample(&failed, keeper->sample))
        return false;
    FOR_EACH(use, usage)
        LIST_ADD(&failed.own)->pid = use->pid;
    bool found = culprits_find(&failed, keeper->sample, &keeper->outcome->card_full);
    processes_free(&failed.own);
    watchdog_close_denial(&keeper->watchdog, found);
    if (found)
        tell_job(launch, &keeper->outcome->card_full);
    return found;
}
