/* What an attempt's record means once it is unlocked.
 *
 *     an outcome                  finished: store it
 *     not started, same boot      never ran: queue it again
 *     anything else               lost, once its processes are gone */

#include <errno.h>
#include <unistd.h>

#include "base/clock.h"
#include "core/job/units.h"
#include "node/keeper/orphans.h"
#include "node/keeper/record.h"
#include "nvidia/mps/supervisor.h"
#include "queue/daemon/auto_sizes.h"
#include "queue/daemon/card_health.h"
#include "queue/daemon/fairshare.h"

/* As their subreaper, we have inherited the children of any keeper of ours that was killed. */
static size_t kill_survivors(const struct daemon *daemon, const struct attempt *attempt,
                             const struct record *record)
{
    const struct outcome *outcome = &record->outcome;
    AUTO(processes) all = {0};
    AUTO(processes) orphans = {0};
    if (!processes_read_all(&all))
        return 1;
    FOR_EACH(process, &all)
        if (process->parent == getpid() && !keepers_include(&daemon->keepers, process->pid) &&
            !text_equal(process->name, SAMPLER_NAME) && !text_equal(process->name, WARDEN_NAME))
            *LIST_ADD(&orphans) = *process;
    cgroups_add_members(&record->launch.cgroups, &orphans);
    return orphans_kill(outcome->token ? outcome->token : attempt->record_path, outcome, &orphans);
}

static void settle_cgroups(struct record *record)
{
    struct outcome *outcome = &record->outcome;
    if (outcome->state == JOB_FAILED && cgroups_ran_out_of_memory(&record->launch.cgroups)) {
        int64_t mib = record->launch.spec.request.mem_mib;
        text_replace(&outcome->reason,
                     text_format("ran out of host memory, of which it asked for %s (--mem)",
                                 mib ? size_label(mib).text : "none"));
    }
    cgroups_remove(&record->launch.cgroups);
}

bool attempt_conclude(struct daemon *daemon, struct attempt *attempt)
{
    AUTO(record) record = {0};
    struct outcome *outcome = &record.outcome;
    bool found = record_read(record_of(attempt), &record);
    if (!found && is_shortage(errno))
        return false;
    bool same_boot = text_equal(record.launch.boot, daemon->boot);
    bool finished = job_has_finished(outcome->state), never_ran = same_boot && !outcome->started_ms;
    if (!finished && !never_ran && (same_boot || !found) &&
        kill_survivors(daemon, attempt, &record))
        return false;
    settle_cgroups(&record);
    if (finished || (same_boot && !never_ran))
        fairshare_charge(daemon, attempt, attempt->started_ms + outcome_ran_ms(outcome, wall_ms()));

    AUTO(job) job = {0};
    job_load(&daemon->store, attempt->job, &job);
    if (never_ran && !attempt->keeper_failed && job.ender != ENDED_BY_USER) {
        job.attempt--;
        /* The next attempt has this one's number, and so its record's name. */
        attempt->keeps_record = true;
        job_requeue(daemon, &job);
        return true;
    }
    if (never_ran && job.ender) {
        outcome->state = JOB_CANCELLED;
    } else if (!finished) {
        outcome->state = JOB_LOST;
        text_replace(&outcome->reason,
                     text_copy(never_ran   ? "its keeper failed before starting it"
                               : same_boot ? "its keeper was killed, so its processes were ended"
                               : found     ? "the machine went down while it ran"
                                           : "its record was removed while it ran"));
    }
    health_note(daemon, attempt, outcome);
    auto_size_conclude(daemon, &job, outcome);
    job_conclude(daemon, &job, outcome);
    return true;
}
