#include "cluster/ssh/dispatcher.h"

#include <sys/wait.h>

#include "base/clock.h"
#include "base/signals.h"
#include "cluster/ssh/ask_hosts.h"
#include "cluster/ssh/parallel.h"
#include "cluster/ssh/slots.h"

enum {
    TICK_MS = 500,
    LEAST_ASK_MS = 2000,
    MOST_ASK_MS = 30000,
    IDLE_HOST_MS = 10000,
    PATIENCE_MINUTES = 10,
    MOST_FRUITLESS_PASSES = 4,
    LAST_QUESTIONS = 2, /* once only unknown jobs are left, in case the break is short */
    LOGGING_TIMEOUT_MS = 5000,
};

struct host_pass {
    int64_t slots;             /* in the present pass */
    int64_t claims, active_ms; /* when it last took a job, or the pass began */
};

/* A pass is one process of parallel. An earlier pass lasts until its jobs have ended. */
struct dispatcher {
    struct spread_progress progress;
    struct {
        LIST(pid_t);
    } passes;
    pid_t present; /* the pass that starts jobs, or 0 */
    struct host_pass hosts[2 * MOST_SPREAD_HOSTS];
    int fruitless_passes; /* since a host last took a job */
    int idle_questions;   /* since a job was last known to be unfinished */
    int64_t started_ms, ask_due_ms, busy_ms;
};

static void dispatcher_free(struct dispatcher *dispatcher)
{
    spread_progress_free(&dispatcher->progress);
    free(dispatcher->passes.items);
}

/* Until it is reaped, a child's pid is its own. */
static void signal_pass(pid_t pid, int signal)
{
    if (pid > 1)
        kill(pid, signal);
}

static void reap_passes(struct dispatcher *dispatcher)
{
    for (size_t i = dispatcher->passes.count; i--;) {
        pid_t *pid = &dispatcher->passes.items[i];
        if (waitpid(*pid, NULL, WNOHANG) != *pid)
            continue;
        if (*pid == dispatcher->present) {
            dispatcher->present = 0;
            dispatcher->fruitless_passes++;
            dispatcher->ask_due_ms = smaller(dispatcher->ask_due_ms, monotonic_ms() + LEAST_ASK_MS);
        }
        LIST_DROP(&dispatcher->passes, pid);
    }
}

/* Ending a pass ends only its connections. The jobs are in the hosts' queues. */
static void end_passes(struct dispatcher *dispatcher, int64_t patience_ms)
{
    signal_pass(dispatcher->present, SIGHUP);
    int64_t deadline = monotonic_ms() + patience_ms;
    while (reap_passes(dispatcher), dispatcher->passes.count && monotonic_ms() < deadline)
        signals_await(SIGNALS(SIGCHLD), TICK_MS, NULL);
    FOR_EACH(pid, &dispatcher->passes)
        if (*pid > 1)
            kill(-*pid, SIGTERM);
}

static void note_claims(struct dispatcher *dispatcher)
{
    for (size_t i = 0; i < dispatcher->progress.hosts.count; i++) {
        struct host_pass *pass = &dispatcher->hosts[i];
        int64_t claims = dispatcher->progress.hosts.items[i].claims;
        if (claims != pass->claims) {
            *pass = (struct host_pass){pass->slots, claims, monotonic_ms()};
            dispatcher->fruitless_passes = 0;
        }
    }
}

static bool needs_new_pass(const struct dispatcher *dispatcher, const struct slot_choice *choice)
{
    for (size_t i = 0; i < dispatcher->progress.hosts.count; i++) {
        const struct host_pass *pass = &dispatcher->hosts[i];
        /* Parallel would run through the whole list on a host that fails at once. */
        bool is_gone = pass->slots && dispatcher->progress.hosts.items[i].report.problem;
        bool is_underused =
            choice->slots[i] > pass->slots || monotonic_ms() - pass->active_ms > IDLE_HOST_MS;
        if (is_gone || (choice->has_room[i] && is_underused))
            return true;
    }
    return !dispatcher->present;
}

static bool start_pass_if_needed(struct dispatcher *dispatcher, bool has_moved, struct error *err)
{
    struct slot_choice choice;
    slots_choose(&dispatcher->progress, &choice);
    note_claims(dispatcher);
    if (!dispatcher->progress.counts[SPREAD_WAITING] ||
        !(has_moved || needs_new_pass(dispatcher, &choice)))
        return true;
    if (dispatcher->fruitless_passes >= MOST_FRUITLESS_PASSES)
        return error_set(err, "the hosts answer, but GNU parallel starts no job on them");
    signal_pass(dispatcher->present, SIGHUP);
    dispatcher->present = parallel_start(&dispatcher->progress, choice.slots, err);
    if (dispatcher->present > 0)
        *LIST_ADD(&dispatcher->passes) = dispatcher->present;
    for (size_t i = 0; i < dispatcher->progress.hosts.count; i++) {
        dispatcher->hosts[i].slots = choice.slots[i];
        dispatcher->hosts[i].active_ms = monotonic_ms();
    }
    return dispatcher->present >= 0;
}

/* Each question is a login, so a long run asks less often. */
static void schedule_question(struct dispatcher *dispatcher)
{
    int64_t now = monotonic_ms(), age = now - dispatcher->started_ms;
    dispatcher->ask_due_ms = now + smaller(larger(age / 10, LEAST_ASK_MS), MOST_ASK_MS);
}

static bool review_hosts(struct dispatcher *dispatcher, struct error *err)
{
    AUTO(strings) movable = {0};
    if (!ask_hosts(&dispatcher->progress, NULL, err))
        return false;
    slots_find_movable(&dispatcher->progress, &movable);
    if (movable.count && !ask_hosts(&dispatcher->progress, &movable, err))
        return false;
    dispatcher->idle_questions++;
    schedule_question(dispatcher);
    return start_pass_if_needed(dispatcher, movable.count, err);
}

static bool dispatch(struct dispatcher *dispatcher, struct error *err)
{
    struct spread_progress *progress = &dispatcher->progress;
    const int64_t *counts = progress->counts;
    schedule_question(dispatcher);
    if (!start_pass_if_needed(dispatcher, false, err))
        return false;
    while (!run_is_cancelled(progress->plan.run)) {
        int64_t began_ms = monotonic_ms();
        reap_passes(dispatcher);
        if (!spread_progress_update(progress, err))
            return false;
        int64_t pause_ms = larger(TICK_MS, 10 * (monotonic_ms() - began_ms));
        bool is_active = counts[SPREAD_QUEUED] || counts[SPREAD_RUNNING];
        if (is_active || counts[SPREAD_WAITING])
            dispatcher->idle_questions = 0;
        else if (!counts[SPREAD_UNKNOWN] || dispatcher->idle_questions >= LAST_QUESTIONS)
            return true;
        note_claims(dispatcher);
        if (is_active || dispatcher->present)
            dispatcher->busy_ms = began_ms;
        if (began_ms - dispatcher->busy_ms > PATIENCE_MINUTES * INT64_C(60000))
            return error_set(err, "for %d minutes, no host could take the waiting jobs",
                             PATIENCE_MINUTES);
        if (began_ms < dispatcher->ask_due_ms)
            signals_await(SIGNALS(SIGCHLD), smaller(pause_ms, MOST_ASK_MS), NULL);
        else if (!review_hosts(dispatcher, err))
            return false;
    }
    return true;
}

bool dispatcher_run(const char *run, struct error *err)
{
    AUTO(dispatcher) dispatcher = {.started_ms = monotonic_ms(), .busy_ms = monotonic_ms()};
    signals_block(SIGNALS(SIGCHLD));
    bool fine = spread_progress_open(&dispatcher.progress, run, err) && dispatch(&dispatcher, err);
    end_passes(&dispatcher, fine && !run_is_cancelled(run) ? LOGGING_TIMEOUT_MS : 0);
    return fine;
}
