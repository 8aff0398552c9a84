/* The watchdog: sets what the sampler sees of the job against its lot. */

#include <unistd.h>

#include "base/clock.h"
#include "core/job/units.h"
#include "node/keeper/card_full.h"
#include "node/keeper/internal.h"
#include "node/keeper/restart_daemon.h"
#include "node/machine/survey.h"
#include "node/watchdog/managed.h"

enum {
    FRESH_MS = 100,
    AWAITED_PATIENCE_MS = 150,
    LAST_PATIENCE_MS = 1000,
    STALE_MS = 3000
};

bool watch_open(struct keeper *keeper, struct error *err)
{
    const struct launch *launch = keeper->launch;
    keeper->sample = sample_new();
    AUTO_FREE struct watchdog_gpu *gpus = allocate(launch->lot.gpus.count + 1, sizeof *gpus);
    for (size_t i = 0; i < launch->lot.gpus.count; i++) {
        const struct lot_gpu *gpu = &launch->lot.gpus.items[i];
        gpus[i] = (struct watchdog_gpu){gpu->uuid, unfenced_index(keeper, gpu)};
    }
    AUTO_FREE char *path = text_format("%s" COUNT_SUFFIX, keeper->record_path);
    struct watchdog_terms terms = {path, gpus, launch->lot.gpus.count,
                                   launch->spec.request.gpu_mem_mib};
    if (!watchdog_open(&keeper->watchdog, &terms, err))
        return false;
    growth_open(keeper);
    return true;
}

static bool comes_from_stranger(const struct keeper *keeper, const struct gpu_process *process)
{
    FOR_EACH(stranger, &keeper->strangers) {
        struct process now;
        if ((process->pid == stranger->pid || gpu_process_descends_from(process, stranger->pid)) &&
            process_read(stranger->pid, &now) && now.born == stranger->born)
            return true;
    }
    return false;
}

/* A process leaves the count before the driver has taken its memory back, which can be slow. For
 * that time it would look like one that never had the library. */
static bool is_the_jobs(const struct keeper *keeper, const struct gpu_process *process)
{
    return gpu_process_descends_from(process, getpid()) && !comes_from_stranger(keeper, process) &&
           !process_is_exiting(process->pid);
}

static void measure(const struct keeper *keeper, struct watchdog_usage *usage)
{
    const struct sample *sample = keeper->sample;
    const struct lot *lot = &keeper->launch->lot;
    usage->taken_us = sample->taken_us;
    usage->unattributed = monotonic_us() - sample->taken_us > STALE_MS * INT64_C(1000);
    FOR_EACH(process, &sample->processes) {
        for (size_t i = 0; i < lot->gpus.count; i++) {
            if (!text_equal(sample->gpus[process->gpu].uuid, lot->gpus.items[i].uuid))
                continue;
            bool ours = is_the_jobs(keeper, process);
            if (ours && process->mib != UNKNOWN_MIB)
                *LIST_ADD(usage) = (struct watchdog_use){i, process->pid, process->mib};
            else if (ours)
                usage->unattributed = true;
        }
    }
}

/* Only for a job with orphans is this worth a look at every process on its cards. */
static void measure_ownerless(const struct keeper *keeper, int64_t *mib)
{
    const struct sample *sample = keeper->sample;
    const struct lot *lot = &keeper->launch->lot;
    bool has_orphans = watchdog_has_orphans(&keeper->watchdog);
    for (size_t i = 0; i < lot->gpus.count; i++)
        mib[i] = has_orphans ? survey_ownerless_mib(sample, lot->gpus.items[i].uuid) : UNKNOWN_MIB;
}

/* Planners cannot tell from NVML whose managed memory is, nor what a dead process has left. */
static void report_use(const struct keeper *keeper)
{
    const struct lot *lot = &keeper->launch->lot;
    for (size_t i = 0; i < lot->gpus.count; i++) {
        const struct claim *claim = &lot->gpus.items[i].claim;
        cell_write((int)claim->fd, CLAIM_MANAGED, claim->slot,
                   watchdog_managed_mib(&keeper->watchdog, i));
        claim_report_use(claim, watchdog_used_mib(&keeper->watchdog, i));
    }
}

/* Returns whether there is anything new in it. */
static bool take_report(struct keeper *keeper)
{
    struct watchdog_report report = watchdog_report(&keeper->watchdog);
    struct outcome *outcome = keeper->outcome;
    bool changed = report.peak_mib != outcome->peak_mib || report.wanted_mib != outcome->wanted_mib;
    outcome->peak_mib = report.peak_mib;
    outcome->hit_lot = report.hit_lot;
    outcome->wanted_mib = report.wanted_mib;
    if (changed && keeper->observer)
        keeper->observer->measured(keeper->observer->context, outcome);
    return changed;
}

bool watch_tick(struct keeper *keeper)
{
    const struct launch *launch = keeper->launch;
    bool called = watchdog_take_call(&keeper->watchdog),
         awaited = watchdog_is_awaited(&keeper->watchdog);
    if (called)
        keeper->has_spawned_daemon |= start_wanted_daemon(launch->local_dir, keeper->daemon_env);
    AUTO(error) ignored = {0};
    if ((!launch->lot.gpus.count && !called) ||
        (!keeper->sampler.page && !sampler_open(&keeper->sampler, launch->sampler_path, &ignored)))
        return false;
    /* Ordinarily the answer serves the next tick, so that the job's end is never kept waiting. */
    sampler_read(&keeper->sampler, monotonic_us() - (awaited || called ? 0 : FRESH_MS * 1000),
                 awaited ? AWAITED_PATIENCE_MS : 0, keeper->sample);

    int64_t used_mib = 0, ownerless_mib[MOST_GPUS];
    struct watchdog_usage usage = {.ownerless_mib = ownerless_mib};
    measure(keeper, &usage);
    measure_ownerless(keeper, ownerless_mib);
    bool explained = card_full_explain(keeper, &usage, false);
    bool over = watchdog_check(&keeper->watchdog, &usage, &used_mib);
    free(usage.items);
    report_use(keeper);
    bool resized = growth_tick(keeper);
    if (take_report(keeper) || resized || explained)
        record_append(keeper->record_fd, keeper->outcome, &ignored);
    over &= used_mib > watchdog_lot_mib(&keeper->watchdog);
    if (over && !growth_gives_way(keeper, used_mib))
        text_replace(&keeper->outcome->reason,
                     text_format("ended for using %s of GPU memory in a lot of %s",
                                 size_label(used_mib).text,
                                 size_label(launch->spec.request.gpu_mem_mib).text));
    return over;
}

/* For a job that ended before a sample could show why the driver refused it. */
static void explain_last_denial(struct keeper *keeper)
{
    struct watchdog_denial denial;
    if (!watchdog_denial(&keeper->watchdog, &denial) || !keeper->sampler.page)
        return;
    sampler_read(&keeper->sampler, denial.at_us, LAST_PATIENCE_MS, keeper->sample);
    card_full_explain(keeper, &(struct watchdog_usage){0}, true);
}

void watch_close(struct keeper *keeper)
{
    if (keeper->watchdog.count) {
        explain_last_denial(keeper);
        take_report(keeper);
    }
    growth_close(keeper);
    watchdog_close(&keeper->watchdog);
    sampler_free(&keeper->sampler);
    if (keeper->sample)
        sample_free(keeper->sample);
    free(keeper->sample);
}
