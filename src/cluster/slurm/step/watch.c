/* The watchdog of a Slurm job. Beside the count, the job's directory has a file for each running
 * step, which names its slurmstepd, and the verdict once the job has been ended. */

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"
#include "base/signals.h"
#include "cluster/slurm/step/internal.h"
#include "cluster/slurm/step/job_directory.h"
#include "cluster/slurm/step/private_sampler.h"
#include "core/job/units.h"
#include "node/machine/culprits.h"
#include "node/machine/survey.h"
#include "node/watchdog/library.h"
#include "nvidia/devices.h"

#define STEP_FILE "step-"
#define VERDICT_FILE "verdict"
#define CARD_FULL_FILE "card-full"

enum {
    TICK_MS = 200,
    AWAITED_PATIENCE_MS = 150,
    LAST_PATIENCE_MS = 1000,
    BLIND_MS = 5000,
    KILL_ROUNDS = 10,
    KILL_PAUSE_US = 20000,
};

struct watch {
    const struct step_keeper *keeper;
    const char *place;
    const char *uuid; /* of a share's card; otherwise NULL */
    const char *node; /* of that card */
    struct watchdog watchdog;
    struct private_sampler sampler;
    int64_t began_us;
    bool was_blind, told_blind, told_verdict;
};

/* Makes a file in the job's directory. False if it was there. */
static bool mark(const struct watch *watch, const char *name, const char *text)
{
    AUTO_FREE char *path = path_join(watch->place, name);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd >= 0 && fd_write_all(fd, text, strlen(text));
}

static char *read_verdict(const struct watch *watch)
{
    AUTO_FREE char *path = path_join(watch->place, VERDICT_FILE);
    return file_text(path);
}

static char *step_file(const struct process *stepd)
{
    return text_format(STEP_FILE "%d-%" PRId64, stepd->pid, stepd->born);
}

/* The oldest comes first. */
static void list_stepds(const struct watch *watch, struct processes *stepds)
{
    AUTO(strings) names = {0};
    list_directory(watch->place, &names);
    FOR_EACH(name, &names) {
        struct process stepd;
        const char *pid = text_after(*name, STEP_FILE);
        if (!pid || !process_read((pid_t)strtol(pid, NULL, 10), &stepd))
            continue;
        AUTO_FREE char *expected = step_file(&stepd);
        if (!text_equal(*name, expected))
            continue;
        struct process *at = LIST_ADD(stepds);
        for (; at > stepds->items && at[-1].born > stepd.born; at--)
            *at = at[-1];
        *at = stepd;
    }
}

/* A process that has left its parent is known by the job's cgroup, or by its environment. */
static bool is_the_jobs(const struct watch *watch, const struct processes *stepds,
                        const struct gpu_process *process)
{
    if (!text_equal(watch->sampler.sample.gpus[process->gpu].uuid, watch->uuid) ||
        !process->visible || process_is_exiting(process->pid))
        return false;
    FOR_EACH(stepd, stepds)
        if (gpu_process_descends_from(process, stepd->pid))
            return true;
    int64_t id = watch->keeper->step.job_id;
    AUTO_FREE char *path = text_format("/proc/%d/cgroup", process->pid);
    AUTO_FREE char *cgroups = file_text(path);
    AUTO_FREE char *cgroup = text_format("/job_%" PRId64 "/step_", id);
    AUTO_FREE char *variable = text_format("SLURM_JOB_ID=%" PRId64, id);
    return strstr(or_empty(cgroups), cgroup) || process_has_variable(process->pid, variable);
}

/* Returns whether any process may be left. The batch script goes first, so that it cannot carry on
 * after a step that was killed. */
static bool kill_steps(const struct processes *stepds)
{
    AUTO(processes) all = {0};
    AUTO(error) ignored = {0};
    bool may_remain = !processes_read_all_retrying(&all, &ignored);
    FOR_EACH(stepd, stepds) {
        AUTO(processes) family = {0};
        *LIST_ADD(&family) = *stepd;
        processes_add_descendants(&family, &all);
        struct processes descendants = {family.items + 1, family.count - 1};
        may_remain |= processes_signal(&descendants, SIGKILL) != SIGNAL_REACHED_NONE;
    }
    return may_remain;
}

static void end_job(const struct watch *watch, const struct watchdog_usage *usage, const char *why)
{
    mark(watch, VERDICT_FILE, why);
    AUTO(processes) stepds = {0};
    AUTO(processes) users = {0};
    list_stepds(watch, &stepds);
    FOR_EACH(use, usage)
        if (!process_read(use->pid, LIST_ADD(&users)))
            users.count--;
    for (int round = 0; round < KILL_ROUNDS && kill_steps(&stepds); round++)
        pause_us(KILL_PAUSE_US);
    FOR_EACH(user, &users)
        process_signal(user, SIGKILL);
}

static int64_t lot_of_slurm_job(const void *top, int64_t job_id)
{
    return place_published_lot(top, job_id);
}

/* If the driver refused the job memory inside its lot, leaves the reason for take_news(). */
static void explain_denial(struct watch *watch, const struct processes *stepds,
                           const struct watchdog_usage *usage, bool last)
{
    struct watchdog_denial denial;
    if (!watchdog_denial(&watch->watchdog, &denial))
        return;
    struct failed_allocation failed = {watch->uuid,
                                       watch->node,
                                       denial.asked_mib,
                                       denial.held_mib,
                                       denial.free_mib,
                                       watchdog_lot_mib(&watch->watchdog),
                                       denial.at_us,
                                       stepds->count ? stepds->items[0].born : 0,
                                       .lot_of_slurm_job = lot_of_slurm_job,
                                       .context = watch->keeper->top};
    if (!last && culprits_await_sample(&failed, &watch->sampler.sample))
        return;
    FOR_EACH(use, usage)
        LIST_ADD(&failed.own)->pid = use->pid;
    struct card_full full;
    bool found = culprits_find(&failed, &watch->sampler.sample, &full);
    AUTO_FREE char *story = found ? card_full_describe(&full) : NULL;
    if (found)
        mark(watch, CARD_FULL_FILE, story);
    watchdog_close_denial(&watch->watchdog, found);
    processes_free(&failed.own);
}

/* `last` is for a task that has ended, and will not be there to be told after a later tick. */
static void tick(struct watch *watch, bool last)
{
    if (!watch->uuid || !watch->watchdog.count || !watchdog_lead(&watch->watchdog)) {
        watch->began_us = monotonic_us();
        return;
    }
    bool awaited = watchdog_is_awaited(&watch->watchdog);
    sampler_want_gpu(&watch->sampler.sampler, watch->uuid);
    private_sampler_read(&watch->sampler, monotonic_us(),
                         last      ? LAST_PATIENCE_MS
                         : awaited ? AWAITED_PATIENCE_MS
                                   : 0);
    const struct sample *sample = &watch->sampler.sample;
    int64_t age_us = monotonic_us() - larger(sample->taken_us, watch->began_us);
    int64_t ownerless = watchdog_has_orphans(&watch->watchdog)
                            ? survey_ownerless_mib(sample, watch->uuid)
                            : UNKNOWN_MIB;
    struct watchdog_usage usage = {.taken_us = sample->taken_us,
                                   .ownerless_mib = &ownerless,
                                   .unattributed = age_us > BLIND_MS * INT64_C(1000)};
    AUTO(processes) stepds = {0};
    list_stepds(watch, &stepds);
    FOR_EACH(process, &sample->processes) {
        bool ours = is_the_jobs(watch, &stepds, process);
        if (ours && process->mib != UNKNOWN_MIB)
            *LIST_ADD(&usage) = (struct watchdog_use){0, process->pid, process->mib};
        else if (ours)
            usage.unattributed = true;
    }
    watch->was_blind |= usage.unattributed || (sample->taken_us && !sample->gpu_count);
    explain_denial(watch, &stepds, &usage, last);
    int64_t used_mib;
    if (watchdog_check(&watch->watchdog, &usage, &used_mib)) {
        AUTO_FREE char *why = text_format("ended for using %s of GPU memory in a lot of %s",
                                          size_label(used_mib).text,
                                          size_label(watchdog_lot_mib(&watch->watchdog)).text);
        end_job(watch, &usage, why);
    }
    free(usage.items);
}

/* What the user has not been told yet, or NULL. */
static char *take_news(struct watch *watch)
{
    AUTO_FREE char *verdict = watch->told_verdict ? NULL : read_verdict(watch);
    if (verdict) {
        watch->told_verdict = true;
        return text_copy(verdict);
    }
    if (watch->watchdog.count && watchdog_denial(&watch->watchdog, &(struct watchdog_denial){0}))
        tick(watch, true);
    AUTO_FREE char *path = path_join(watch->place, CARD_FULL_FILE);
    AUTO_FREE char *story = file_text(path);
    if (story && *story && mark(watch, "told-" CARD_FULL_FILE, ""))
        return text_copy(story);
    struct watchdog_report report = watchdog_report(&watch->watchdog);
    AUTO_FREE char *told = text_format("told-%" PRId64, report.wanted_mib);
    int64_t shard_mib = watch->keeper->options.shard_mib;
    if (report.hit_lot && mark(watch, told, ""))
        return text_format(
            "was refused GPU memory: it needed at least %s (--gres=shard:%" PRId64 "), and had %s",
            size_label(report.wanted_mib).text, (report.wanted_mib + shard_mib - 1) / shard_mib,
            size_label(watchdog_lot_mib(&watch->watchdog)).text);
    if (!watch->was_blind || watch->told_blind)
        return NULL;
    watch->told_blind = true;
    return text_copy("was capped but not always watched: NVIDIA's driver did not say how much "
                     "memory its processes had");
}

/* False once the step has ended. */
static bool answer_plugin(struct watch *watch)
{
    AUTO(step_facts) question = {0};
    AUTO(error) ignored = {0};
    if (!step_message_receive(WIRE_FD, step_facts_fields, &question, &ignored))
        return false;
    AUTO(step_setup) news = {.message = take_news(watch)};
    return step_message_send(WIRE_FD, step_setup_fields, &news);
}

static bool open_count(struct watch *watch, struct error *err)
{
    const struct step_keeper *keeper = watch->keeper;
    AUTO_FREE char *path = path_join(watch->place, WATCHDOG_SHARED_NAME);
    struct watchdog_gpu gpus[MOST_GPUS] = {0};
    struct watchdog_terms terms = {path, gpus};
    FOR_EACH(card, &keeper->step_setup.cards)
        if (card->number)
            gpus[terms.gpu_count++] = (struct watchdog_gpu){
                card_of_minor(&keeper->cards, nvidia_minor_of_file(card->node))->uuid,
                (int)(card - keeper->step_setup.cards.items)};
    FOR_EACH(card, &keeper->step_setup.cards)
        if (card->number && !watch->node)
            watch->node = card->node;
    watch->uuid = keeper->grant.shards ? gpus[0].uuid : NULL;

    AUTO_FREE char *library = path_of_private_file(WATCHDOG_LIBRARY, err);
    if (!library)
        return false;
    if (access(library, R_OK) < 0)
        return error_system(err, "cannot read %s", library);
    /* Steps that start together take turns, and the first sets the terms. */
    AUTO_FREE char *turn_path = path_join(watch->place, "turn");
    AUTO_CLOSE int turn = open(turn_path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (turn < 0 || flock(turn, LOCK_EX) < 0)
        return error_system(err, "cannot lock %s", turn_path);
    return (file_exists(path) || setup_lot_mib(keeper, &terms.lot_mib, err)) &&
           watchdog_open(&watch->watchdog, &terms, err) &&
           private_sampler_open(&watch->sampler, watch->place, err);
}

static void watch_until_end(struct watch *watch)
{
    sigset_t urgent = SIGNALS(SIGURG);
    signals_block(urgent);
    AUTO_CLOSE int signals = signalfd(-1, &urgent, SFD_CLOEXEC);
    for (int64_t due_ms = 0;;) {
        struct pollfd events[] = {{WIRE_FD, POLLIN}, {signals, POLLIN}};
        poll(events, COUNT(events), (int)larger(due_ms - monotonic_ms(), 0));
        if (events[0].revents && !answer_plugin(watch))
            return;
        struct signalfd_siginfo info;
        if ((events[1].revents && read(signals, &info, sizeof info) > 0) ||
            monotonic_ms() >= due_ms) {
            due_ms = monotonic_ms() + TICK_MS;
            tick(watch, false);
        }
    }
}

void watch_step(struct step_keeper *keeper, const char *place, bool again)
{
    struct watch watch = {keeper, place, .began_us = monotonic_us()};
    struct process stepd = {0};
    process_read((pid_t)keeper->step.stepd, &stepd);
    AUTO_FREE char *name = step_file(&stepd);
    AUTO_FREE char *own_file = path_join(place, name);
    AUTO_FREE char *verdict = read_verdict(&watch);
    AUTO(error) err = {0};
    bool ready = (!verdict || error_set(&err, "an earlier step was %s", verdict)) &&
                 file_write(own_file, "", 0, 0600, &err) && open_count(&watch, &err);
    if (!again) {
        if (ready)
            setup_variables(keeper, &watch.watchdog);
        step_message_send(WIRE_FD, step_setup_fields,
                          ready ? &keeper->step_setup
                                : &(struct step_setup){.message = err.message});
    } else if (!ready) {
        watchdog_close(&watch.watchdog);
        error_context(&err, "ended, since its GPU memory can no longer be watched");
        end_job(&watch, &(struct watchdog_usage){0}, err.message);
    }
    int published =
        place_publish_lot(keeper->top, keeper->step.job_id, watchdog_lot_mib(&watch.watchdog));
    if (ready || again)
        watch_until_end(&watch);
    fd_close(&published);
    unlink(own_file);
    watchdog_close(&watch.watchdog);
    private_sampler_free(&watch.sampler);
}
