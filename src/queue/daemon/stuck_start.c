#include "queue/daemon/stuck_start.h"

#include <signal.h>

#include "base/clock.h"
#include "node/keeper/record.h"

enum {
    START_PATIENCE_MS = 5000,
    DEATH_PATIENCE_MS = 2000,
    SHORTAGE_PAUSE_MS = 1000
};

void stuck_start_suspect(struct stuck_start *stuck, const struct process *keeper)
{
    if (stuck->phase == STUCK_UNSUSPECTED)
        *stuck = (struct stuck_start){STUCK_SUSPECTED, monotonic_ms() + START_PATIENCE_MS, *keeper};
}

/* A child that hangs in exec has the record's lock too. */
static bool kill_with_children(const struct process *keeper)
{
    AUTO(processes) all = {0};
    AUTO(processes) family = {0};
    *LIST_ADD(&family) = *keeper;
    if (!processes_read_all(&all) || !process_is_alive(keeper))
        return false;
    processes_add_descendants(&family, &all);
    return processes_signal(&family, SIGKILL) == SIGNAL_SENT;
}

void stuck_start_check(struct stuck_start *stuck, const char *record_path)
{
    int64_t now = monotonic_ms();
    if (!stuck->due_ms || now < stuck->due_ms)
        return;
    AUTO(outcome) outcome = {0};
    if (stuck->phase == STUCK_KILLED) {
        *stuck = (struct stuck_start){STUCK_ABANDONED};
    } else if (!record_read_outcome(record_path, &outcome) || outcome.job_pid || outcome.state) {
        *stuck = (struct stuck_start){STUCK_UNSUSPECTED};
    } else if (kill_with_children(&stuck->keeper)) {
        *stuck = (struct stuck_start){STUCK_KILLED, now + DEATH_PATIENCE_MS};
    } else {
        stuck->due_ms = now + SHORTAGE_PAUSE_MS;
    }
}

void stuck_start_conclude(const struct stuck_start *stuck, struct outcome *outcome)
{
    if (stuck->phase < STUCK_KILLED || !outcome->started_ms || outcome->state)
        return;
    outcome->state = JOB_CANCELLED;
    outcome->ended_ms = wall_ms();
    text_replace(&outcome->reason,
                 text_copy("it hung while starting; a file system that it uses may be down"));
}
