/* gpulot run: a keeper in the foreground. */

#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/signals.h"
#include "core/job/attempt.h"
#include "core/job/units.h"
#include "core/plan/explain.h"
#include "core/plan/size.h"
#include "node/keeper/acquire.h"
#include "node/keeper/keeper.h"
#include "node/keeper/nested.h"
#include "node/keeper/orphans.h"
#include "node/keeper/restart_daemon.h"
#include "node/keeper/saved_input.h"
#include "node/machine/limits.h"
#include "node/machine/survey.h"
#include "queue/client/admission.h"
#include "ui/cli/commands.h"

enum {
    POLL_MS = 100,
    SWEEP_EVERY = 10,
    QUIET_POLLS = 2
};

static const struct flag flags[] = {
    {"no-wait", NULL, "exit with 75 if there is no room now"},
    {0},
};

static bool is_allowed(const struct arguments *arguments, const struct machine *machine,
                       const struct demand *demand, struct error *err)
{
    enum scheduler owner = demand->gpus ? admission_find_scheduler(machine) : NO_SCHEDULER;
    AUTO(strings) words = {0};
    strings_add(&words, "gpulot");
    strings_add_all(&words, arguments->typed);
    AUTO_FREE char *line = strings_shell_line(&words);
    return !owner || admission_suggest_scheduler(owner, demand, line, err);
}

int await_lot(struct machine *machine, const struct demand *demand, bool will_wait, struct lot *lot,
              struct error *err)
{
    AUTO(waitlist) line = {0};
    for (int polls = 0;; polls++) {
        if (polls % SWEEP_EVERY == 0)
            orphans_sweep_runs(machine->home.local);
        enum obstacle obstacle;
        enum claim_result result =
            acquire_lot(machine, &line, demand, will_wait, lot, &obstacle, err);
        if (result != CLAIM_NO_ROOM)
            return result == CLAIM_MADE ? 0 : EXIT_NOT_STARTED;
        if (polls % SWEEP_EVERY == 0 && !nested_has_keeper(machine))
            restart_daemon_for_orphans(machine->home.local, machine->env.items);
        AUTO_FREE char *reason = drains_explain(machine, geteuid(), *demand);
        const char *limit = obstacle == USER_LIMIT ? limits_reached(machine, demand) : NULL;
        if (!reason && limit)
            reason = text_format("waiting, since you have reached your %s limit", limit);
        if (!reason)
            reason = plan_reason(obstacle, demand);
        if (!will_wait) {
            error_set(err, "there is no room now; it would be %s", reason);
            return EXIT_NO_ROOM;
        }
        if (polls == QUIET_POLLS)
            say("%s", reason);
        pause_us(POLL_MS * INT64_C(1000));
        if (demand->gpus)
            machine_refresh(machine, POLL_MS, POLL_MS);
    }
}

/* `run` has no history to size an automatic lot from, and cannot requeue, so it starts large. */
static void choose_initial_lot(struct machine *machine, struct demand *demand,
                               struct launch *launch)
{
    AUTO(error) ignored = {0};
    struct survey survey;
    survey_take(machine, &survey, &ignored);
    demand->gpu_mem_mib = plan_ample_mib(&survey.room, demand);
    limits_shrink_lot(machine, demand);
    launch->spec.request.gpu_mem_mib = demand->gpu_mem_mib;
    launch->sizing = (struct sizing){SIZE_AMPLE, .first_mib = demand->gpu_mem_mib};
}

static int report(const struct launch *launch, const struct outcome *outcome)
{
    if (outcome->hit_lot)
        say("%s was refused GPU memory: it needed a lot of at least %s, and had %s",
            launch->spec.name, size_label(outcome->wanted_mib).text,
            size_label(launch->spec.request.gpu_mem_mib).text);
    if (outcome->reason && outcome->state == JOB_FAILED)
        say("%s", outcome->reason);
    else if (outcome->reason)
        say("%s: %s", launch->spec.name, outcome->reason);
    if (outcome->state == JOB_TIMEOUT)
        return EXIT_TIME_LIMIT;
    if (outcome->state == JOB_OVER_MEMORY)
        return 128 + SIGKILL;
    if (outcome->signal)
        die_by_signal((int)outcome->signal);
    return (int)outcome->exit_code;
}

/* Sets `*again` if the command is to run again. With no queue, only a fault under MPS leads to
 * that. */
static int run_once(const struct arguments *arguments, bool may_use_mps, bool *again,
                    struct error *err)
{
    AUTO(launch) launch = {.attempt = 1, .spec.request = request_unset()};
    AUTO(client) client = {0};
    struct machine *machine = &client.machine;
    AUTO(admission) admission = {machine};
    struct demand demand;
    strings_add_all(&launch.spec.argv, arguments->command.items);
    if (!launch.spec.argv.count) {
        error_set(err, "run needs a command: gpulot run --gpu-mem 2G -- python train.py");
        return EXIT_NOT_STARTED;
    }
    if (!apply_job_flags(arguments, &launch.spec, err) ||
        !open_for_starting(arguments, &client, err))
        return EXIT_NOT_STARTED;
    launch.spec.mps &= may_use_mps;
    bool nested = machine_narrow_to_job(machine);
    if (!admission_check(&admission, &launch.spec, NULL, &demand, err))
        return EXIT_NOT_STARTED;
    if (launch.spec.request.gpu_mem_mib == AUTO_MIB)
        choose_initial_lot(machine, &demand, &launch);
    if (!is_allowed(arguments, machine, &demand, err))
        return EXIT_NOT_STARTED;
    int status = await_lot(machine, &demand, !argument(arguments, "no-wait"), &launch.lot, err);
    if (status)
        return status;

    /* Inside another job's lot, asking for a whole card means asking for that whole lot. */
    if (demand.gpus && !demand.gpu_mem_mib)
        launch.spec.request.gpu_mem_mib = machine->enclosure.gpu_mem_mib;
    strings_add_all(&launch.context.env, nested ? environ : machine->env.items);
    launch_describe_machine(&launch, machine);
    AUTO(saved_input) input = {0};
    if (launch.spec.mps)
        saved_input_take(&input);
    AUTO(outcome) outcome = {0};
    keeper_run_foreground(&launch, &machine->env, &outcome);
    struct attempt_facts facts = {&outcome, .no_requeue = launch.spec.no_requeue};
    *again = attempt_decide(&facts).next == ATTEMPT_REQUEUE;
    if (*again && !saved_input_rewind(&input)) {
        *again = false;
        text_replace(
            &outcome.reason,
            text_copy("the command failed after a fault in its MPS server, and cannot run "
                      "again because its input came from a pipe; start it again yourself"));
    }
    if (!*again)
        return report(&launch, &outcome);
    say("%s: %s", launch.spec.name, outcome.reason);
    return EXIT_FAILURE;
}

static int run(const struct arguments *arguments, struct error *err)
{
    bool again = false;
    sigset_t mask;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    int status = run_once(arguments, true, &again, err);
    if (!again)
        return status;
    sigprocmask(SIG_SETMASK, &mask, NULL); /* the keeper has left signals blocked */
    return run_once(arguments, false, &again, err);
}

const struct command run_command = {
    .name = "run",
    .usage = "run [OPTION...] -- COMMAND...",
    .summary = "Wait for room, and run a command here in its own lot",
    .details =
        "It needs no daemon. The terminal, signals and exit status pass through. gpulot's own\n"
        "exit statuses are 124 at the time limit, 125 if gpulot fails, 126 or 127 if COMMAND\n"
        "cannot be run, and 137 if it was killed for exceeding its GPU memory limit.",
    .example = "gpulot run --gpu-mem 2G -- python train.py",
    .flags = {lot_flags, start_flags, flags},
    .wraps_command = true,
    .run = run,
};
