#include "queue/daemon/schedule.h"

#include <inttypes.h>

#include "base/clock.h"
#include "core/plan/explain.h"
#include "node/keeper/orphans.h"
#include "node/machine/survey.h"
#include "queue/daemon/demand.h"
#include "queue/daemon/dependencies.h"
#include "queue/daemon/fairshare.h"
#include "queue/daemon/preempt.h"

enum {
    MOST_STARTS = 32, /* then answer clients, and go on */
    SAMPLE_AGE_MS = 300,
    SAMPLE_WAIT_MS = 20,
    DRIVER_IS_SLOW_MS = 1000,
    LONGEST_BACKOFF_MS = 5,
    POLL_MS = 100, /* other processes free room without telling us */
    KEEP_PLACE_MS = 1000,
};

/* The context of one pass. */
struct round {
    struct queue_scheduler *scheduler;
    struct survey survey;
    struct timeline timeline;
    struct resume_list resume_list;
    struct lane lane;              /* the latest that was given to the pass */
    sqlite3_stmt *whole_gpu_lanes; /* a query that is under way */
    int starts;
    bool needs_waitlist; /* we need our place among the machine's waiters */
};

static void round_free(struct round *round)
{
    timeline_free(&round->timeline);
    resume_list_free(&round->resume_list);
    lane_free(&round->lane);
}

static void plan_within(struct queue_scheduler *scheduler, int64_t ms)
{
    scheduler->due_ms = smaller(scheduler->due_ms, monotonic_ms() + ms);
}

static bool pause_for_trouble(struct queue_scheduler *scheduler)
{
    executor_pause(scheduler->executor);
    scheduler->due_ms = smaller(scheduler->due_ms, scheduler->executor->paused_until_ms);
    return false;
}

static bool give_lane(const struct lane *from, struct pass_lane *to)
{
    *to = (struct pass_lane){from->id, from->head_job, from->head_rank, from->array_id,
                             from->at_once};
    return true;
}

struct turn {
    const struct pass *pass;
    const struct pass_user *user;
};

static bool can_skip(void *context, const struct lane *lane, int64_t seconds)
{
    const struct turn *turn = context;
    const struct round *round = turn->pass->context;
    struct demand least = demand_with_limit(round->scheduler->health, lane, seconds);
    return pass_can_skip(turn->pass, turn->user, &least);
}

static bool next_lane(struct pass *pass, struct pass_user *user)
{
    struct round *round = pass->context;
    struct queue_scheduler *scheduler = round->scheduler;
    struct lane *lane = &round->lane;
    lane_free(lane);
    *lane = (struct lane){user->lane.id, .head_rank = user->lane.rank, .head_job = user->lane.job,
                          .owner = user->owner};
    AUTO(error) ignored = {0};
    do {
        /* The first lanes that wait are all offered, so that each gets its exact reason. */
        if (user->stalled_lanes < MOST_RESERVING_LANES
                ? !lane_next(&scheduler->queue->store, lane)
                : !lane_next_skipping(&scheduler->lane_blocks, &scheduler->queue->store, lane,
                                      can_skip, &(struct turn){pass, user}))
            return false;
        /* A lane is left out if max_gpus has been lowered since its submit. */
    } while (!fairshare_admit(scheduler->queue, lane, &ignored));
    /* A user at a limit waits in order, or small jobs could keep a large one out. */
    return !fairshare_limit_reached(scheduler->queue, lane) && give_lane(lane, &user->lane);
}

static bool next_whole_gpu_lane(struct pass *pass, struct pass_lane *lane)
{
    struct round *round = pass->context;
    struct store *store = &round->scheduler->queue->store;
    if (!lane->id)
        round->whole_gpu_lanes =
            SQL(store, "SELECT id, array_id, at_once FROM lanes INDEXED BY lanes_by_head"
                       " WHERE head_job IS NOT NULL AND gpus > 0 AND gpu_mem_mib = 0");
    sqlite3_stmt *row = round->whole_gpu_lanes;
    if (!store_row(store, row))
        return false;
    *lane = (struct pass_lane){sqlite3_column_int64(row, 0), .array = sqlite3_column_int64(row, 1),
                               .at_once = sqlite3_column_int64(row, 2)};
    return true;
}

static bool shortest_job(struct pass *pass, struct pass_lane *lane)
{
    struct round *round = pass->context;
    struct queue_scheduler *scheduler = round->scheduler;
    lane_load(&scheduler->queue->store, lane->id, &round->lane);
    return !fairshare_limit_reached(scheduler->queue, &round->lane) &&
           lane_skip_to_shortest(&scheduler->queue->store, &round->lane) &&
           give_lane(&round->lane, lane);
}

static int64_t running_in_array(struct pass *pass, int64_t array)
{
    return attempts_in_array(&((struct round *)pass->context)->scheduler->queue->attempts, array);
}

static double cost(struct pass *pass, const struct demand *demand)
{
    return fairshare_cost(((struct round *)pass->context)->scheduler->queue, demand,
                          FAIRSHARE_LOOKAHEAD_MS);
}

static bool start(struct pass *pass, const struct pass_lane *offered, const struct demand *demand,
                  card_set cards)
{
    (void)offered;
    struct round *round = pass->context;
    struct queue_scheduler *scheduler = round->scheduler;
    struct lot lot = {0};
    enum claim_result result = lot_claim(&scheduler->queue->machine, pass->room, demand, cards,
                                         &lot, &scheduler->executor->trouble);
    if (result == CLAIM_NO_ROOM) {
        plan_within(scheduler, 1 + (int64_t)(random_bits() % LONGEST_BACKOFF_MS));
        return false;
    }
    if (result == CLAIM_FAILED || !executor_prepare(scheduler->executor, &round->lane, &lot))
        return pause_for_trouble(scheduler);
    if (!round->needs_waitlist)
        waitlist_leave(&scheduler->waitlist);
    if (++round->starts == MOST_STARTS)
        plan_within(scheduler, 0);
    return round->starts < MOST_STARTS;
}

static void before_turns(struct pass *pass)
{
    struct round *round = pass->context;
    struct queue_scheduler *scheduler = round->scheduler;
    resume_list_begin(scheduler->queue, pass->room, &round->resume_list);
    round->needs_waitlist = round->resume_list.is_claiming;
    waitlist_begin(&scheduler->waitlist, &scheduler->queue->machine, pass->room);
}

/* Our first job that waits for other jobs takes a place among the machine's waiters. */
static void after_offer(struct pass *pass, const struct demand *demand, enum obstacle obstacle)
{
    struct round *round = pass->context;
    struct queue_scheduler *scheduler = round->scheduler;
    bool in_contention = obstacle_is_other_jobs(obstacle);
    if (!obstacle || in_contention)
        waitlist_reserve_behind(&scheduler->waitlist, &scheduler->queue->machine, pass->room);
    if (in_contention && !round->needs_waitlist)
        waitlist_wait(&scheduler->waitlist, &scheduler->queue->machine, demand);
    round->needs_waitlist |= in_contention;
}

/* Offers the suspended jobs that go before `lane`, or with NULL all that are left. */
static void offer_suspended_jobs(struct pass *pass, const struct lane *lane)
{
    struct round *round = pass->context;
    struct queue_scheduler *scheduler = round->scheduler;
    for (struct waiter next;
         resume_list_next(scheduler->queue, &round->resume_list, pass->room, lane, &next);) {
        struct attempt *attempt = attempt_of(&scheduler->queue->attempts, next.job);
        struct demand demand = resume_demand(scheduler->queue, attempt);
        preempt_for(scheduler->queue, &round->resume_list, pass->room, &next, &demand);
        attempt->suspend.obstacle = plan_place(pass->room, &demand).obstacle;
        after_offer(pass, &demand, attempt->suspend.obstacle);
        if (attempt->suspend.obstacle)
            continue;
        resume_job(scheduler->queue, &round->resume_list, pass->room, attempt);
        round->needs_waitlist = true;
    }
}

/* In its turn, a job first lets earlier suspended jobs go, and may have others suspended. */
static struct demand prepare_offer(struct pass *pass, const struct pass_lane *offered, bool in_turn)
{
    struct round *round = pass->context;
    const struct lane *lane = &round->lane;
    if (in_turn)
        offer_suspended_jobs(pass, lane);
    struct demand demand = demand_of_head(round->scheduler->health, lane);
    auto_size_demand(round->scheduler->queue, lane, pass->room, &demand);
    if (in_turn)
        preempt_for(round->scheduler->queue, &round->resume_list, pass->room,
                    &(struct waiter){offered->job, lane->owner, -offered->rank}, &demand);
    return demand;
}

static void after_turns(struct pass *pass)
{
    struct round *round = pass->context;
    offer_suspended_jobs(pass, NULL);
    if (!round->needs_waitlist)
        waitlist_leave(&round->scheduler->waitlist);
}

static const struct pass_queue stored_queue = {
    .next_lane = next_lane,
    .next_whole_gpu_lane = next_whole_gpu_lane,
    .shortest_job = shortest_job,
    .running_in_array = running_in_array,
    .demand = prepare_offer,
    .start = start,
    .cost = cost,
    .before_turns = before_turns,
    .after_offer = after_offer,
    .after_turns = after_turns,
};

static bool machine_is_shared(const struct queue_scheduler *scheduler, const struct round *round)
{
    int64_t own = -round->starts;
    FOR_EACH(attempt, &scheduler->queue->attempts)
        own += attempt->phase != CONCLUDED;
    bool found = scheduler->waitlist.has_other_waiters || round->survey.host_claims > own;
    for (size_t i = 0; i < round->survey.room.card_count; i++)
        found |= round->survey.room.cards[i].foreign_mib > 0;
    return found;
}

static bool take_survey(struct queue_scheduler *scheduler, struct survey *survey,
                        struct timeline *timeline)
{
    bool needs_gpus =
        any_job_is_to_resume(scheduler->queue) ||
        SQL_VALUE(&scheduler->queue->store, "SELECT 1 FROM lanes INDEXED BY lanes_by_head"
                                            " WHERE head_job IS NOT NULL AND gpus > 0");
    /* A sample that was begun since we first asked will do, however long the driver took. */
    int64_t waited_ms =
        scheduler->unsampled_since_ms ? monotonic_ms() - scheduler->unsampled_since_ms : 0;
    bool sampled = !needs_gpus || machine_refresh(&scheduler->queue->machine,
                                                  SAMPLE_AGE_MS + waited_ms, SAMPLE_WAIT_MS);
    if (sampled)
        scheduler->unsampled_since_ms = 0;
    else if (!scheduler->unsampled_since_ms)
        scheduler->unsampled_since_ms = monotonic_ms();
    if (!sampled && monotonic_ms() - scheduler->unsampled_since_ms < DRIVER_IS_SLOW_MS) {
        plan_within(scheduler, 0);
        return false;
    }
    if (!survey_with_timeline(&scheduler->queue->machine, survey, timeline,
                              &scheduler->executor->trouble))
        return pause_for_trouble(scheduler);
    /* Jobs that need no GPU go on while the driver does not answer. */
    for (size_t i = 0; !sampled && i < survey->room.card_count; i++)
        survey->room.cards[i].working = false;
    if (needs_gpus)
        health_start_probes(scheduler->health, &survey->room);
    return true;
}

static void run_pass(struct queue_scheduler *scheduler)
{
    AUTO(round) round = {scheduler,
                         .resume_list = {&scheduler->waitlist, &scheduler->executor->trouble}};
    AUTO(pass) pass = {&stored_queue, &round, &round.survey.room};
    fairshare_list_users(scheduler->queue, &pass.users);
    if (!pass.users.count && !any_job_is_to_resume(scheduler->queue)) {
        waitlist_leave(&scheduler->waitlist);
        lane_blocks_free(&scheduler->lane_blocks);
        scheduler->unsampled_since_ms = 0;
        return;
    }
    if (!take_survey(scheduler, &round.survey, &round.timeline))
        return;
    pass_run(&pass);
    free(scheduler->stalled.items);
    scheduler->stalled = pass.stalled;
    pass.stalled = (struct stalled_lanes){0};
    if (!scheduler->stalled.count && !round.resume_list.any)
        return;
    bool others = machine_is_shared(scheduler, &round);
    plan_within(scheduler, others ? POLL_MS : KEEP_PLACE_MS);
    if (others && monotonic_ms() >= scheduler->sweep_due_ms) {
        orphans_sweep_runs(scheduler->queue->machine.home.local);
        scheduler->sweep_due_ms = monotonic_ms() + KEEP_PLACE_MS;
    }
}

void schedule_if_due(struct queue_scheduler *scheduler)
{
    if (monotonic_ms() < scheduler_deadline(scheduler))
        return;
    scheduler->queue->needs_pass = false;
    if (monotonic_ms() < scheduler->executor->paused_until_ms) {
        scheduler->due_ms = scheduler->executor->paused_until_ms;
        return;
    }
    error_free(&scheduler->executor->trouble);
    scheduler->due_ms = NO_DEADLINE;
    int64_t begin_ms = dependencies_release_due(&scheduler->queue->store);
    if (begin_ms) /* at most a minute, in case the date is set */
        plan_within(scheduler, smaller(begin_ms - wall_ms(), 60000));
    auto_size_watch(&scheduler->sizes, scheduler->queue, scheduler->health);
    health_finish_probes(scheduler->health);
    run_pass(scheduler);
    int64_t watch_ms = auto_size_deadline(&scheduler->sizes, &scheduler->queue->attempts);
    scheduler->due_ms =
        smaller(scheduler->due_ms, smaller(watch_ms, health_keep_sampling(scheduler->health)));
    scheduler->due_ms = smaller(scheduler->due_ms, health_probes_deadline(scheduler->health));
}

char *schedule_reason(const struct queue_scheduler *scheduler, const struct lane *lane)
{
    if (scheduler->executor->trouble.message)
        return text_format("waiting, since gpulot %s", scheduler->executor->trouble.message);
    if (array_is_throttled(lane->at_once,
                           attempts_in_array(&scheduler->queue->attempts, lane->array_id)))
        return text_format("waiting, since its array may run only %" PRId64 " at once",
                           lane->at_once);
    AUTO(error) refusal = {0};
    if (!fairshare_admit(scheduler->queue, lane, &refusal))
        return text_format("cannot start: it %s", refusal.message);
    const char *limit = fairshare_limit_reached(scheduler->queue, lane);
    if (limit)
        return text_format("waiting, since its user has reached the %s limit", limit);
    struct demand demand = demand_as_asked(scheduler->queue, lane);
    char *drained = health_explain(scheduler->health, lane->owner, &demand);
    if (drained)
        return drained;
    if (scheduler->unsampled_since_ms && lane->gpus)
        return text_copy("waiting for NVIDIA's driver to answer");
    enum obstacle obstacle = EARLIER_JOB;
    FOR_EACH(stalled, &scheduler->stalled)
        if (stalled->lane == lane->id)
            obstacle = stalled->obstacle;
    if (lane->kind)
        demand.gpu_mem_mib = AUTO_MIB;
    return plan_reason(obstacle, &demand);
}

void scheduler_free(struct queue_scheduler *scheduler)
{
    waitlist_free(&scheduler->waitlist);
    free(scheduler->stalled.items);
    lane_blocks_free(&scheduler->lane_blocks);
}
