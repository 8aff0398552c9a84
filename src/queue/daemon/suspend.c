#include "queue/daemon/suspend.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "core/plan/explain.h"
#include "node/keeper/record.h"
#include "node/machine/allowed_gpus.h"
#include "node/machine/host_memory.h"

enum {
    POLL_MS = 25,
    SPARED_MS = 60000, /* after a job could not be suspended */
};

void pause_init(struct queue *queue, struct attempt *attempt, const struct launch *launch)
{
    attempt->pause = (struct pause){
        .is_preemptible = launch->spec.preemptible && !launch->spec.mps,
        .priority = launch->spec.request.priority,
        .max_per_gpu = tighter_limit(launch->spec.request.max_per_gpu,
                                     queue->is_system ? queue->machine.settings.max_per_gpu : 0),
    };
    queue->attempts.any_suspension |= attempt->pause.is_preemptible;
}

static void note_bidding(struct queue *queue, struct pause *pause,
                         const struct suspend_request *suspend_request)
{
    pause->number = suspend_request->number;
    pause->wish = suspend_request->wish;
    pause->for_job = suspend_request->for_job;
    pause->for_cards = (card_set)suspend_request->for_cards;
    pause->obstacle = NO_OBSTACLE;
    pause->lacks_room &= suspend_request->wish == WISH_RESUME;
    queue->attempts.any_suspension |= suspend_request->number > 0;
    pause->check_due_ms = 0;
}

bool pause_recover(struct queue *queue, struct attempt *attempt)
{
    AUTO(record) record = {0};
    AUTO(suspend_request) suspend_request = {0};
    AUTO_CLOSE int fd = open(record_of(attempt), O_RDONLY | O_CLOEXEC);
    if ((fd < 0 || !record_read(record_of(attempt), &record)) && is_shortage(errno))
        return false;
    suspend_request_read(fd, &suspend_request);
    pause_init(queue, attempt, &record.launch);
    note_bidding(queue, &attempt->pause, &suspend_request);
    if (!attempt->lot.gpus.count)
        pack_copy(lot_fields, &record.launch.lot, &attempt->lot);
    return true;
}

/* One that is too large will be refused, and must not take the rest with it. */
static int64_t moving_mib(const struct queue *queue, const struct attempt *but)
{
    int64_t mib = 0, free_mib = host_memory_free_for(getpid()).mib;
    FOR_EACH(attempt, &queue->attempts) {
        const struct pause *pause = &attempt->pause;
        AUTO(outcome) outcome = {0};
        if (attempt != but && pause->wish <= WISH_YIELD && pause->number != pause->obeyed &&
            pause->phase != SUSPENSION_AWAY && record_read_outcome(record_of(attempt), &outcome) &&
            mib + outcome.peak_mib * attempt->demand.gpus <= free_mib)
            mib += outcome.peak_mib * attempt->demand.gpus;
    }
    return mib;
}

bool pause_bid(struct queue *queue, struct attempt *attempt,
               struct suspend_request *suspend_request, struct error *err)
{
    suspend_request->number = attempt->pause.number + 1;
    suspend_request->cpus = queue->machine.settings.cpus;
    suspend_request->mem_mib = queue->machine.settings.mem_mib;
    suspend_request->others_mib =
        suspend_request->wish <= WISH_YIELD ? moving_mib(queue, attempt) : 0;
    if (!suspend_request_write(record_of(attempt), suspend_request, err))
        return false;
    note_bidding(queue, &attempt->pause, suspend_request);
    return true;
}

/* Until its job has started, the signal would end a keeper. */
static void remind(const struct outcome *outcome)
{
    struct process keeper;
    if (outcome->job_pid && !outcome->state && process_read((pid_t)outcome->keeper_pid, &keeper) &&
        keeper.born == outcome->keeper_born)
        process_signal(&keeper, BIDDING_SIGNAL);
}

static void store_state(struct queue *queue, const struct attempt *attempt)
{
    int64_t phase = attempt->pause.phase;
    bool is_off = phase == SUSPENSION_AWAY || phase == SUSPENSION_RETURNING;
    int64_t state = is_off ? JOB_SUSPENDED : JOB_RUNNING;
    AUTO(job) job = {0};
    if (!job_load(&queue->store, attempt->job, &job) || job.state == state)
        return;
    job.state = state;
    job_save(&queue->store, &job);
}

static void hear_keeper(struct queue *queue, struct attempt *attempt)
{
    struct pause *pause = &attempt->pause;
    AUTO(outcome) outcome = {0};
    const struct suspension *told = &outcome.suspension;
    if (!record_read_outcome(record_of(attempt), &outcome))
        return;
    if (told->obeyed != pause->number)
        remind(&outcome);
    if (told->phase == pause->phase && told->obeyed == pause->obeyed)
        return;
    if (told->phase == SUSPENSION_AWAY && pause->phase != SUSPENSION_AWAY && attempt->demand.gpus)
        pause->left_us = monotonic_us();
    if (told->refused == pause->number && pause->wish <= WISH_YIELD)
        pause->spared_until_ms = monotonic_ms() + SPARED_MS;
    pause->lacks_room = told->refused == pause->number && pause->wish == WISH_RESUME;
    pause->phase = told->phase;
    pause->obeyed = told->obeyed;
    pause->lot_mib = told->lot_mib;
    store_state(queue, attempt);
    queue->needs_pass = true;
}

/* In an older sample, the job's memory would pass for a stranger's. */
static void await_sample(struct queue *queue, struct pause *pause)
{
    enum {
        PATIENCE_US = 3000000
    };
    int64_t age_us = monotonic_us() - pause->left_us;
    if (machine_refresh(&queue->machine, age_us / 1000, 0) || age_us > PATIENCE_US) {
        pause->left_us = 0;
        queue->needs_pass = true;
    }
}

static int64_t check_due_ms(const struct attempt *attempt)
{
    bool is_changing = attempt->phase != CONCLUDED && pause_is_changing(&attempt->pause);
    return is_changing ? attempt->pause.check_due_ms : NO_DEADLINE;
}

void pauses_check(struct queue *queue)
{
    for (size_t i = 0; queue->attempts.any_suspension && i < queue->attempts.count; i++) {
        struct attempt *attempt = &queue->attempts.items[i];
        if (monotonic_ms() < check_due_ms(attempt))
            continue;
        hear_keeper(queue, attempt);
        if (attempt->pause.left_us)
            await_sample(queue, &attempt->pause);
        attempt->pause.check_due_ms = monotonic_ms() + POLL_MS;
    }
}

int64_t pauses_deadline(const struct attempts *attempts)
{
    int64_t due = NO_DEADLINE;
    for (size_t i = 0; attempts->any_suspension && i < attempts->count; i++)
        due = smaller(due, check_due_ms(&attempts->items[i]));
    return due;
}

struct demand pause_demand(const struct queue *queue, const struct attempt *attempt)
{
    struct demand demand = {attempt->demand.gpus, attempt->pause.lot_mib, attempt->demand.cpus,
                            .max_per_gpu = attempt->pause.max_per_gpu};
    FOR_EACH(gpu, &attempt->lot.gpus)
        demand.allowed |= cards_from_uuids(&queue->machine.sample, gpu->uuid);
    return demand;
}

static char *reason_for_absence(const struct queue *queue, const struct attempt *attempt)
{
    const struct pause *pause = &attempt->pause;
    if (pause->wish == WISH_SUSPEND)
        return text_copy("suspended until `gpulot resume`");
    struct demand demand = pause_demand(queue, attempt);
    AUTO_FREE char *why =
        pause->obstacle ? plan_reason(pause->obstacle, &demand) : text_copy("waiting for room");
    return pause->wish == WISH_YIELD
               ? text_format("made way for job %" PRId64 "; %s", pause->for_job, why)
               : text_format("to be resumed; %s", why);
}

void pause_describe(const struct queue *queue, const struct attempt *attempt, struct job_view *view)
{
    const struct pause *pause = &attempt->pause;
    const struct suspension *told = &view->outcome.suspension;
    bool failed = pause->number && told->refused == pause->number;
    view->is_changing = !pause->lacks_room && (pause_is_changing(pause) ||
                                               (pause_wants_room(attempt) && !pause->obstacle));
    if (view->reason)
        return;
    if (pause->phase == SUSPENSION_LEAVING)
        view->reason = text_copy("being suspended");
    else if (pause->phase == SUSPENSION_RETURNING)
        view->reason = text_copy("being resumed");
    else if (pause->lacks_room && !pause->obstacle)
        view->reason = text_format("to be resumed, but %s", or_empty(told->problem));
    else if (pause->phase == SUSPENSION_AWAY)
        view->reason = reason_for_absence(queue, attempt);
    else if (failed && pause->wish <= WISH_YIELD)
        view->reason = text_format("could not be suspended: %s", or_empty(told->problem));
}

bool pause_applies(const struct queue *queue, enum verb verb, const struct job *job)
{
    const struct attempt *attempt = job->ender ? NULL : attempt_of(&queue->attempts, job->id);
    return attempt && (verb == ASK_SUSPEND || job->state == JOB_SUSPENDED ||
                       pause_is_changing(&attempt->pause));
}

bool pause_change(struct queue *queue, enum verb verb, const struct job *job, struct error *err)
{
    struct attempt *attempt = attempt_of(&queue->attempts, job->id);
    if (verb == ASK_RESUME && attempt->pause.wish != WISH_SUSPEND)
        return true; /* it is on its way back already */
    return pause_bid(
        queue, attempt,
        &(struct suspend_request){.wish = verb == ASK_SUSPEND ? WISH_SUSPEND : WISH_RETURN}, err);
}
