#include "queue/client/run_changes.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "core/job/options.h"
#include "node/keeper/orphans.h"
#include "node/keeper/suspend_request.h"
#include "node/keeper/update_check.h"
#include "node/machine/limits.h"
#include "node/machine/update_room.h"

enum {
    POLL_US = 10000,
    KEEPER_PATIENCE_MS = 30000
};

/* Appends the request unless the record has it: a run gets a new record when it stops waiting. A
 * run that waits looks there by itself, and the signal would kill it. */
static bool send_request(const struct run *run, const struct record *record,
                         struct update_request request, struct error *err)
{
    bool is_there = false;
    FOR_EACH(earlier, &record->updates)
        is_there |= earlier->number == request.number;
    AUTO_FREE char *path = run_find_record(run);
    if (path && !is_there && !record_append_update(path, request, err) && err->number != ENOENT)
        return false;
    error_free(err);
    struct process keeper = run_keeper(run);
    if (record->outcome.started_ms)
        process_signal(&keeper, SUSPEND_REQUEST_SIGNAL);
    return true;
}

static bool read_if_live(const struct run *run, struct record *record)
{
    AUTO_FREE char *path = run_find_record(run);
    return path && record_read(path, record);
}

static bool read_keeper(const struct run *run, struct process *keeper, struct error *err)
{
    if (process_read(run_keeper(run).pid, keeper) && keeper->born == run_keeper(run).born)
        return true;
    *keeper = (struct process){0};
    AUTO_FREE char *path = run_find_record(run);
    return !path ||
           error_set(err, "its process cannot be seen from here, as from another container");
}

/* Root never opens a user's record. A keeper takes this signal from root as a cancel. */
static bool cancel_as_root(const struct run *run, struct error *err)
{
    struct process keeper = run_keeper(run);
    if (!process_signal(&keeper, SUSPEND_REQUEST_SIGNAL) && process_is_alive(&keeper))
        return error_system(err, "cannot signal it");
    process_signal(&keeper, SIGCONT);
    return true;
}

bool run_cancel(const struct run *run, struct error *err)
{
    if (run->is_others)
        return cancel_as_root(run, err);
    struct update_request request = {monotonic_us(), .cancels = true};
    for (int64_t deadline = monotonic_ms() + KEEPER_PATIENCE_MS; monotonic_ms() < deadline;
         pause_us(POLL_US)) {
        AUTO(record) record = {0};
        struct process keeper = {0};
        if (!read_if_live(run, &record))
            return true;
        if (!read_keeper(run, &keeper, err) || !send_request(run, &record, request, err))
            return false;
        if (keeper.state == 'T')
            process_signal(&keeper, SIGCONT);
        if (record.outcome.started_ms)
            return true;
    }
    return error_set(err, "it has not answered; it will end when it does");
}

enum job_state run_await_end(const char *local_dir, const struct run *run)
{
    if (job_has_finished(run->state))
        return (enum job_state)run->state;
    struct process keeper = run_keeper(run);
    while (process_is_alive(&keeper))
        pause_us(POLL_US);
    orphans_sweep_runs(local_dir);
    orphans_sweep_waiting_runs(local_dir);
    AUTO(runs) runs = {0};
    runs_read(local_dir, 0, &runs);
    FOR_EACH(ended, &runs)
        if (ended->id == run->id)
            return (enum job_state)ended->state;
    return JOB_CANCELLED; /* it is another user's, or its entry could not be written */
}

/* Sets `*after` to the run's spec as the update leaves it, but only its request and idle policy. */
static bool changed_terms(const struct run *run, const struct job_update *update,
                          struct job_spec *after, struct error *err)
{
    static const char *const names[] = {"time", "gpu-mem", "idle", "on-idle"};
    AUTO(job_spec) given = {.request = request_unset()};
    size_t applied = 0;
    FOR_EACH(option, &update->options) {
        for (size_t i = 0; i < COUNT(names); i++) {
            const char *value = text_after(or_empty(text_after(*option, names[i])), "=");
            if (value && !job_option_apply(&given, names[i], value, err))
                return false;
            applied += value != NULL;
        }
    }
    if (applied < update->options.count || (!applied && !update->add_seconds) || update->first ||
        update->sets_begin || update->sets_at_once || update->on_end || update->drops_after ||
        update->drops_mps || update->drops_preemptible)
        return error_set(
            err, "for a `gpulot run`, only --time, --gpu-mem, --idle and --on-idle can change");
    if (update->only_waiting && run->state != JOB_PENDING)
        return error_set(err, "it has started");
    if (given.request.gpu_mem_mib == AUTO_MIB)
        return error_set(err, "for an automatic lot, start it again with --gpu-mem auto");
    *after = (struct job_spec){run->request, .idle = idle_policy_or(given.idle, run->idle)};
    return update_change_request(&after->request, &given.request, update->add_seconds, 0, err);
}

/* `held` is what the user has, with what the earlier runs of this update add to it. */
static bool check_running(struct update_room *room, struct holding *held, const struct run *run,
                          const struct request *after, struct error *err)
{
    struct machine *machine = room->machine;
    AUTO(record) record = {0};
    if (!read_if_live(run, &record))
        return error_set(err, "it has ended");
    struct request before = run->request;
    if (run->outcome.sizing.origin && after->gpu_mem_mib != before.gpu_mem_mib)
        before.gpu_mem_mib = AUTO_MIB;
    struct running_change change = {&record.launch.lot, geteuid(), run->request.gpu_mem_mib,
                                    &before, after};
    if (!update_check_running(machine, &run->outcome, &change, err))
        return false;
    if (after->gpu_mem_mib > before.gpu_mem_mib) {
        struct holding more = {
            .gpus = gpus_worth(machine, before.gpus, after->gpu_mem_mib - before.gpu_mem_mib)};
        const char *limit = limits_exceeded(machine, geteuid(), *held, more);
        if (limit)
            return error_set(err, "a larger lot would take you past your %s limit", limit);
        holding_add(held, more);
    }
    return update_room_take(room, &change, err);
}

static bool check_run(struct update_room *room, struct holding *held, const struct run *run,
                      const struct job_update *update, struct error *err)
{
    struct job_spec after = {0};
    struct process keeper = {0};
    if (!run->record_path)
        return error_set(err, "it has ended");
    if (!changed_terms(run, update, &after, err) || !read_keeper(run, &keeper, err) ||
        !limits_check_request(room->machine, geteuid(), &after.request, err))
        return false;
    if (keeper.state == 'T')
        return error_set(err, "it is stopped, as by Ctrl-Z; continue it first");
    return run->state == JOB_PENDING || check_running(room, held, run, &after.request, err);
}

bool runs_check_update(struct machine *machine, const struct runs *runs,
                       const struct job_update *update, struct error *err)
{
    if (!runs->count)
        return true;
    AUTO(update_room) room = {machine, &(struct waitlist){0}};
    AUTO(holders) holders = {0};
    if (!machine_take_sample(machine, err))
        return false;
    limits_refresh(machine);
    holders_read(machine, &holders);
    struct holding held = holders_sum(&holders, geteuid());
    FOR_EACH(run, runs)
        if (!check_run(&room, &held, run, update, err))
            return error_context(err, "nothing was changed: %s", job_id_label(run->id).text);
    return true;
}

static bool has_terms(const struct job_spec *spec, const struct job_spec *terms)
{
    return spec->request.time_seconds == terms->request.time_seconds &&
           spec->request.gpu_mem_mib == terms->request.gpu_mem_mib &&
           spec->idle.seconds == terms->idle.seconds && spec->idle.action == terms->idle.action;
}

bool run_update(const struct run *run, const struct job_update *update, struct answer *answer,
                struct error *err)
{
    struct job_spec after = {0};
    if (!changed_terms(run, update, &after, err))
        return false;
    struct update_request request = {monotonic_us(), after.request.time_seconds,
                                     run->outcome.sizing.origin ? 0 : after.request.gpu_mem_mib,
                                     after.idle};
    for (int64_t deadline = monotonic_ms() + KEEPER_PATIENCE_MS; monotonic_ms() < deadline;
         pause_us(POLL_US)) {
        AUTO(record) record = {0};
        const struct update_reply *reply = &record.outcome.update;
        if (!read_if_live(run, &record))
            return error_set(err, "it ended first");
        bool has_just_started = run->state == JOB_PENDING && record.outcome.started_ms;
        if (has_just_started ? has_terms(&record.launch.spec, &after)
                             : reply->last_applied == request.number) {
            strings_take(&answer->notes, update_describe_result(run->id, &after.request));
            return true;
        }
        if (update_last_answered(reply) >= request.number)
            return error_set(err, "%s",
                             reply->last_refused == request.number
                                 ? or_empty(reply->problem)
                                 : "another update came in between");
        if (has_just_started)
            return error_set(err, "it has just started, unchanged; try again");
        if (!send_request(run, &record, request, err))
            return false;
    }
    return error_set(err, "it has not answered; it will make the change when it does, if it can");
}
