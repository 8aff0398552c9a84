/* The running jobs: their records and keepers, from the start until the record is unlocked. */

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "node/keeper/keeper.h"
#include "node/keeper/orphans.h"
#include "queue/daemon/auto_sizes.h"
#include "queue/daemon/dependencies.h"
#include "queue/daemon/suspend.h"

enum {
    SPARE_KEEPERS = 8, /* while jobs wait: a lot can show as free before its keeper does */
    LONGEST_CHECK_MS = 20,
    POLL_ADOPTED_MS = 50,
    POLL_SURVIVORS_MS = 20
};

static struct attempt *add_attempt(struct daemon *daemon, const struct job *job)
{
    AUTO(lane) lane = {0};
    lane_load(&daemon->store, job->lane, &lane);
    struct attempt *attempt = LIST_ADD(&daemon->attempts);
    *attempt = (struct attempt){
        .job = job->id,
        .array_id = job->array_id,
        .owner = job->owner,
        .kind = lane.kind,
        .demand = {lane.gpus, lane.gpu_mem_mib, lane.cpus, lane.mem_mib},
        .started_ms = job->started_ms,
        .submitted_ms = job->submitted_ms,
        .record_path = text_format("%s/" JOBS_DIRECTORY "/%" PRId64 "-%" PRId64,
                                   daemon->machine.home.local, job->id, job->attempt),
        .record_fd = -1,
        .must_end = job->ender,
    };
    return attempt;
}

/* The keeper has its own copies; without one, this drops the claims. */
static void close_descriptors(struct attempt *attempt)
{
    for (size_t i = 0; attempt->phase == PREPARED && lot_claim_at(&attempt->lot, i); i++)
        close((int)lot_claim_at(&attempt->lot, i)->fd);
    fd_close(&attempt->record_fd);
}

static void drop_attempt(struct daemon *daemon, struct attempt *attempt)
{
    close_descriptors(attempt);
    pack_release(lot_fields, &attempt->lot);
    free(attempt->record_path);
    free(attempt->record_link);
    LIST_DROP(&daemon->attempts, attempt);
}

void attempts_free(struct daemon *daemon)
{
    while (daemon->attempts.count)
        drop_attempt(daemon, &daemon->attempts.items[daemon->attempts.count - 1]);
    free(daemon->attempts.items);
    keepers_free(&daemon->keepers);
    free(daemon->standings.items);
}

struct attempt *attempt_of(const struct daemon *daemon, int64_t job)
{
    FOR_EACH(attempt, &daemon->attempts)
        if (attempt->job == job && attempt->phase != CONCLUDED)
            return attempt;
    return NULL;
}

int64_t attempts_in_array(const struct daemon *daemon, int64_t array_id)
{
    int64_t count = 0;
    FOR_EACH(attempt, &daemon->attempts)
        count += attempt->array_id == array_id && attempt->phase != CONCLUDED;
    return count;
}

static bool is_in_use(const struct daemon *daemon, const char *path)
{
    FOR_EACH(attempt, &daemon->attempts) {
        const char *suffix = text_after(path, attempt->record_path);
        if (suffix && (!*suffix || *suffix == '.'))
            return true;
    }
    return false;
}

/* A cleaner of /var/tmp may have removed it, while its keeper goes on writing there. False, with
 * errno, if a shortage kept it from looking. */
static bool find_record(struct attempt *attempt)
{
    if (file_exists(record_of(attempt)))
        return true;
    attempt->record_fd = orphans_reopen_record(attempt->record_path);
    if (attempt->record_fd < 0)
        return !is_shortage(errno);
    attempt->record_link = text_format("/proc/self/fd/%d", attempt->record_fd);
    return true;
}

bool attempts_recover(struct daemon *daemon, struct error *err)
{
    struct store *store = &daemon->store;
    sqlite3_stmt *rows =
        SQL(store, "SELECT id FROM jobs INDEXED BY jobs_unfinished WHERE " IS_UNFINISHED
                   " AND " IS_UNDER_WAY);
    while (store_row(store, rows)) {
        AUTO(job) job = {0};
        if (!job_load(store, sqlite3_column_int64(rows, 0), &job))
            continue;
        struct attempt *attempt = add_attempt(daemon, &job);
        attempt->phase = ADOPTED;
        if (!find_record(attempt) || !pause_recover(daemon, attempt))
            return error_system(err, "cannot read %s", attempt->record_path);
    }
    /* The rest are from just before or just after a commit. */
    AUTO_FREE char *directory = path_join(daemon->machine.home.local, JOBS_DIRECTORY);
    AUTO(strings) names = {0};
    list_directory(directory, &names);
    FOR_EACH(name, &names) {
        AUTO_FREE char *path = path_join(directory, *name);
        if (!store->failure.message && !is_in_use(daemon, path))
            unlink(path);
    }
    return true;
}

bool attempt_prepare(struct daemon *daemon, const struct lane *lane, struct lot *lot,
                     struct error *err)
{
    struct store *store = &daemon->store;
    AUTO(job) job = {0};
    AUTO(launch) launch = {0};
    job_load(store, lane->head_job, &job);
    job.attempt++;
    job.started_ms = wall_ms();
    launch_load(store, &daemon->machine.home, &job, lane, &launch);
    launch_describe_machine(&launch, &daemon->machine);
    pack_copy(lot_fields, lot, &launch.lot);
    auto_size_describe_launch(daemon, lane, &launch);

    struct attempt *attempt = add_attempt(daemon, &job);
    attempt->lot = *lot;
    attempt->demand.gpu_mem_mib = launch.spec.request.gpu_mem_mib;
    pause_init(daemon, attempt, &launch);
    launch.by_system = daemon->is_system;
    if (cgroups_make(&daemon->cgroups, path_base(attempt->record_path), &launch.spec.request,
                     &launch.cgroups, err))
        attempt->record_fd = record_create(attempt->record_path, &launch, err);
    if (attempt->record_fd < 0) {
        cgroups_remove(&launch.cgroups);
        drop_attempt(daemon, attempt);
        return false;
    }
    job.state = JOB_RUNNING;

    text_replace(&job.gpus, lot_indexes(lot));
    job_save(store, &job);
    dependencies_after_change(store, job.id);
    return true;
}

static void start_keeper(struct daemon *daemon, struct attempt *attempt)
{
    attempt->keeper = keepers_hand_over(&daemon->keepers, attempt->record_path, attempt->record_fd,
                                        &attempt->lot, &daemon->trouble);
    close_descriptors(attempt);
    attempt->phase = attempt->keeper ? OWN : UNKEPT;
    if (!attempt->keeper) {
        /* The job is not at fault, so it goes back to the queue, which pauses. */
        daemon->attempts_due_ms = daemon->resume_ms = monotonic_ms() + TROUBLE_PAUSE_MS;
    }
}

static bool find_keeper(const struct attempt *attempt, struct process *keeper)
{
    /* Our child's pid is its own until we reap it. */
    if (attempt->phase == OWN)
        return process_read(attempt->keeper, keeper);
    AUTO(outcome) outcome = {0};
    record_read_outcome(record_of(attempt), &outcome);
    return attempt->phase == ADOPTED && process_read((pid_t)outcome.keeper_pid, keeper) &&
           keeper->born == outcome.keeper_born;
}

static bool tell_keeper_to_end(struct daemon *daemon, const struct attempt *attempt)
{
    struct process keeper;
    if (!find_keeper(attempt, &keeper))
        return false;
    /* The signal may come too late for this job, and must not be taken for the next one's. */
    keepers_dismiss(&daemon->keepers, keeper.pid);
    /* Only if need be: SIGCONT would undo the stop that a tracer of the keeper is waiting for. */
    if (keeper.state == 'T')
        process_signal(&keeper, SIGCONT);
    return process_signal(&keeper, SIGTERM);
}

void attempts_act(struct daemon *daemon)
{
    FOR_EACH(attempt, &daemon->attempts) {
        if (attempt->phase == PREPARED)
            start_keeper(daemon, attempt);
        if (attempt->must_end && attempt->phase != CONCLUDED)
            attempt->must_end = !tell_keeper_to_end(daemon, attempt);
    }
    bool jobs_wait = daemon->plan_due_ms != NO_DEADLINE;
    if (daemon->plan_due_ms > monotonic_ms())
        keepers_dismiss_free(&daemon->keepers, jobs_wait ? SPARE_KEEPERS : 0);
    for (size_t i = daemon->attempts.count; i--;) {
        struct attempt *attempt = &daemon->attempts.items[i];
        if (attempt->phase == CONCLUDED) {
            if (!attempt->keeps_record)
                record_remove(attempt->record_path, &attempt->lot);
            drop_attempt(daemon, attempt);
        }
    }
}

static struct attempt *kept_by(const struct daemon *daemon, pid_t keeper)
{
    FOR_EACH(attempt, &daemon->attempts)
        if (attempt->phase == OWN && attempt->keeper == keeper)
            return attempt;
    return NULL;
}

static void part_with_keeper(struct daemon *daemon, pid_t keeper, bool failed)
{
    struct attempt *attempt = kept_by(daemon, keeper);
    if (!attempt)
        return;
    attempt->phase = UNKEPT;
    attempt->keeper_failed = failed;
    daemon->attempts_due_ms = 0;
}

void attempts_hear_keepers(struct daemon *daemon)
{
    for (pid_t pid; (pid = keepers_next_free(&daemon->keepers));)
        part_with_keeper(daemon, pid, false);
}

void attempts_reap(struct daemon *daemon)
{
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        keepers_forget(&daemon->keepers, pid);
        if (kept_by(daemon, pid) && keeper_exit_is_shortage(status)) {
            error_set(
                &daemon->trouble,
                "cannot start a job, for lack of disk space, descriptors, memory or processes");
            daemon->resume_ms = monotonic_ms() + TROUBLE_PAUSE_MS;
        }
        part_with_keeper(daemon, pid, keeper_exit_is_failure(status));
    }
}

void attempts_check(struct daemon *daemon)
{
    int64_t now = monotonic_ms(), due = NO_DEADLINE;
    bool has_news = false;
    FOR_EACH(attempt, &daemon->attempts) {
        if (attempt->phase != ADOPTED && attempt->phase != UNKEPT)
            continue;
        /* Each lost job takes a search of /proc. Many must not keep clients, and a commit, waiting.
         */
        if (has_news && monotonic_ms() - now > LONGEST_CHECK_MS) {
            due = now;
            break;
        }
        /* Between its fork and its exec, the child of a dead keeper still has the lock. */
        if (!find_record(attempt) || record_is_locked(record_of(attempt)))
            due = smaller(due, now + POLL_ADOPTED_MS);
        else if (attempt_conclude(daemon, attempt))
            attempt->phase = CONCLUDED;
        else
            due = smaller(due, now + POLL_SURVIVORS_MS);
        has_news |= attempt->phase == CONCLUDED;
    }
    daemon->attempts_due_ms = smaller(due, pauses_check(daemon));
}
