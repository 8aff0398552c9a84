/* One pass of the planner over the lanes, in the order of their first jobs. Then the
 * shortest jobs of the lanes that wait only for a reservation fill the gaps before it. */

#include <inttypes.h>

#include "base/clock.h"
#include "core/plan/explain.h"
#include "node/keeper/orphans.h"
#include "node/machine/allowed_gpus.h"
#include "node/machine/survey.h"
#include "queue/daemon/auto_sizes.h"
#include "queue/daemon/card_health.h"
#include "queue/daemon/dependencies.h"
#include "queue/daemon/fairshare.h"
#include "queue/daemon/preempt.h"

enum {
    MOST_STARTS = 32, /* then answer clients, and go on */
    SAMPLE_AGE_MS = 300,
    SAMPLE_PATIENCE_MS = 20,
    DRIVER_IS_SLOW_MS = 1000,
    LONGEST_BACKOFF_MS = 5,
    POLL_MS = 100, /* what others free sends no event */
    KEEP_PLACE_MS = 1000,
};

struct pass {
    struct survey survey;
    struct order *order;
    struct returners *returners;
    int starts;
    bool in_line;
};

static void plan_within(struct daemon *daemon, int64_t ms)
{
    daemon->plan_due_ms = smaller(daemon->plan_due_ms, monotonic_ms() + ms);
}

static bool is_throttled(const struct daemon *daemon, const struct lane *lane)
{
    return lane->at_once && attempts_in_array(daemon, lane->array_id) >= lane->at_once;
}

static struct demand demand_as_asked(const struct daemon *daemon, const struct lane *lane)
{
    struct demand demand = {lane->gpus, lane->gpu_mem_mib, lane->cpus, lane->mem_mib,
                            cards_from_uuids(&daemon->machine.sample, or_empty(lane->allowed))};
    /* A personal daemon's jobs have their submit's setting in their request. */
    int64_t imposed = daemon->is_system ? daemon->machine.settings.max_per_gpu : 0;
    demand.max_per_gpu = tighter_limit(lane->max_per_gpu, imposed);
    demand_suit_hardware(&demand, &daemon->machine);
    return demand;
}

static struct demand demand_in(struct daemon *daemon, const struct lane *lane,
                               const struct room *room)
{
    int64_t seconds =
        SQL_VALUE(&daemon->store, "SELECT time_seconds FROM jobs WHERE id = ?", lane->head_job);
    struct demand demand = demand_as_asked(daemon, lane);
    demand.lasts_ms = lot_lasts_ms(seconds, daemon->machine.settings.kill_grace_seconds);
    health_narrow(daemon, lane->owner, &demand);
    auto_size_demand(daemon, lane, room, &demand);
    return demand;
}

struct demand demand_of_lane(struct daemon *daemon, const struct lane *lane)
{
    return demand_in(daemon, lane, NULL);
}

static bool pause_for_trouble(struct daemon *daemon)
{
    daemon->resume_ms = monotonic_ms() + TROUBLE_PAUSE_MS;
    plan_within(daemon, TROUBLE_PAUSE_MS);
    return false;
}

static bool start(struct daemon *daemon, struct pass *pass, const struct lane *lane,
                  const struct demand *demand, card_set cards)
{
    struct lot lot = {0};
    enum claim_result result =
        lot_claim(&daemon->machine, &pass->survey.room, demand, cards, &lot, &daemon->trouble);
    if (result == CLAIM_NO_ROOM) {
        plan_within(daemon, 1 + (int64_t)(random_bits() % LONGEST_BACKOFF_MS));
        return false;
    }
    if (result == CLAIM_FAILED || !attempt_prepare(daemon, lane, &lot, &daemon->trouble))
        return pause_for_trouble(daemon);
    if (lane->kind) /* from now on there is a lot to watch */
        daemon->plan_due_ms = smaller(daemon->plan_due_ms, daemon->sizes_due_ms);
    if (!pass->in_line)
        waitlist_leave(&daemon->line);
    if (++pass->starts == MOST_STARTS)
        plan_within(daemon, 0);
    return pass->starts < MOST_STARTS;
}

/* Takes the room for `demand`, or else reserves it, and a place in the line for the first such. */
static struct placement place(struct daemon *daemon, struct pass *pass, const struct waiter *waiter,
                              struct demand *demand)
{
    struct room *room = &pass->survey.room;
    preempt_for(daemon, pass->returners, room, waiter, demand);
    struct placement placement = plan_place(room, demand);
    bool in_contention = obstacle_is_other_jobs(placement.obstacle);
    if (!placement.obstacle || in_contention)
        waitlist_yield(&daemon->line, &daemon->machine, room);
    if (in_contention && !pass->in_line)
        waitlist_wait(&daemon->line, &daemon->machine, demand);
    pass->in_line |= in_contention;
    return placement;
}

/* Those that go before `lane`, or with NULL all that are left. */
static void offer_returners(struct daemon *daemon, struct pass *pass, const struct lane *lane)
{
    struct room *room = &pass->survey.room;
    for (struct waiter next; returners_next(daemon, pass->returners, room, lane, &next);) {
        struct attempt *attempt = attempt_of(daemon, next.job);
        struct demand demand = pause_demand(daemon, attempt);
        attempt->pause.obstacle = place(daemon, pass, &next, &demand).obstacle;
        if (attempt->pause.obstacle)
            continue;
        returner_resume(daemon, room, attempt);
        pass->in_line = true;
    }
}

/* Returns whether the pass goes on. */
static bool offer(struct daemon *daemon, struct pass *pass, const struct lane *lane)
{
    offer_returners(daemon, pass, lane);
    struct demand demand = demand_in(daemon, lane, &pass->survey.room);
    struct waiter waiter = {lane->head_job, lane->owner, -lane->head_rank};
    struct placement placement = place(daemon, pass, &waiter, &demand);
    if (!placement.obstacle)
        return start(daemon, pass, lane, &demand, placement.cards);
    *LIST_ADD(&daemon->stalled) = (struct stalled_lane){lane->id, placement.obstacle};
    order_pass_over(pass->order, lane);
    return true;
}

/* If the shortest job of a lane does not fit, none does. Returns whether the pass goes on. */
static bool backfill(struct daemon *daemon, struct pass *pass, int64_t lane_id)
{
    AUTO(lane) lane = {0};
    lane_load(&daemon->store, lane_id, &lane);
    while (!is_throttled(daemon, &lane) && !fairshare_limit_reached(daemon, &lane) &&
           lane_skip_to_shortest(&daemon->store, &lane)) {
        struct demand demand = demand_in(daemon, &lane, &pass->survey.room);
        struct placement placement = plan_backfill(&pass->survey.room, &demand);
        if (placement.obstacle)
            break;
        if (!start(daemon, pass, &lane, &demand, placement.cards))
            return false;
    }
    return true;
}

/* An array at its % limit wants no card, so its lane counts only when the planner gets to it. */
static bool whole_card_is_wanted(struct store *store)
{
    return SQL_VALUE(store,
                     "SELECT 1 FROM lanes INDEXED BY lanes_by_head WHERE head_job IS NOT NULL"
                     " AND gpus > 0 AND gpu_mem_mib = 0 AND at_once = 0");
}

static bool others_are_about(const struct daemon *daemon, const struct pass *pass)
{
    int64_t own = -pass->starts;
    FOR_EACH(attempt, &daemon->attempts)
        own += attempt->phase != CONCLUDED;
    bool found = daemon->line.has_company || pass->survey.host_claims > own;
    for (size_t i = 0; i < pass->survey.room.card_count; i++)
        found |= pass->survey.room.cards[i].foreign_mib > 0;
    return found;
}

static bool take_survey(struct daemon *daemon, struct survey *survey, struct timeline *timeline)
{
    bool needs_gpus = returners_exist(daemon) ||
                      SQL_VALUE(&daemon->store, "SELECT 1 FROM lanes INDEXED BY lanes_by_head"
                                                " WHERE head_job IS NOT NULL AND gpus > 0");
    /* A sample that was begun since we first asked will do, however long the driver took. */
    int64_t waited_ms =
        daemon->unsampled_since_ms ? monotonic_ms() - daemon->unsampled_since_ms : 0;
    bool sampled = !needs_gpus ||
                   machine_refresh(&daemon->machine, SAMPLE_AGE_MS + waited_ms, SAMPLE_PATIENCE_MS);
    if (sampled)
        daemon->unsampled_since_ms = 0;
    else if (!daemon->unsampled_since_ms)
        daemon->unsampled_since_ms = monotonic_ms();
    if (!sampled && monotonic_ms() - daemon->unsampled_since_ms < DRIVER_IS_SLOW_MS) {
        plan_within(daemon, 0);
        return false;
    }
    if (!survey_with_timeline(&daemon->machine, survey, timeline, &daemon->trouble))
        return pause_for_trouble(daemon);
    /* Jobs that need no GPU go on while the driver does not answer. */
    for (size_t i = 0; !sampled && i < survey->room.card_count; i++)
        survey->room.cards[i].working = false;
    return true;
}

static void plan_lanes(struct daemon *daemon, struct order *order, const struct lane *lane)
{
    AUTO(returners) returners = {0};
    struct pass pass = {.order = order, .returners = &returners};
    AUTO(timeline) timeline = {0};
    if (!take_survey(daemon, &pass.survey, &timeline))
        return;
    pass.survey.room.pack = whole_card_is_wanted(&daemon->store);
    daemon->stalled.count = 0;
    returners_begin(daemon, &pass.survey.room, &returners);
    pass.in_line = returners.is_claiming;
    waitlist_begin(&daemon->line, &daemon->machine, &pass.survey.room);
    bool going = true;
    for (; going && lane; lane = going ? order_next(daemon, order) : NULL)
        going = is_throttled(daemon, lane) || offer(daemon, &pass, lane);
    if (going)
        offer_returners(daemon, &pass, NULL);
    if (going && !pass.in_line)
        waitlist_leave(&daemon->line);
    if (!daemon->stalled.count && !returners.any)
        return;
    going = going && timeline.count;
    FOR_EACH(stalled, &daemon->stalled)
        going =
            going && (stalled->obstacle != EARLIER_JOB || backfill(daemon, &pass, stalled->lane));
    bool others = others_are_about(daemon, &pass);
    plan_within(daemon, others ? POLL_MS : KEEP_PLACE_MS);
    if (others && monotonic_ms() >= daemon->sweep_due_ms) {
        orphans_sweep_runs(daemon->machine.home.local);
        daemon->sweep_due_ms = monotonic_ms() + KEEP_PLACE_MS;
    }
}

void schedule(struct daemon *daemon)
{
    if (monotonic_ms() < daemon->resume_ms) {
        daemon->plan_due_ms = daemon->resume_ms;
        return;
    }
    error_free(&daemon->trouble);
    daemon->plan_due_ms = NO_DEADLINE;
    int64_t begin_ms = dependencies_release_due(&daemon->store);
    if (begin_ms) /* at most a minute, in case the date is set */
        plan_within(daemon, smaller(begin_ms - wall_ms(), 60000));
    daemon->plan_due_ms = smaller(daemon->plan_due_ms, auto_size_watch(daemon));
    health_judge(daemon);
    AUTO(order) order = {0};
    const struct lane *first = order_next(daemon, &order);
    if (first || returners_exist(daemon)) {
        plan_lanes(daemon, &order, first);
    } else {
        waitlist_leave(&daemon->line);
        daemon->unsampled_since_ms = 0;
    }
    health_listen(daemon);
}

char *schedule_reason(const struct daemon *daemon, const struct lane *lane)
{
    if (daemon->trouble.message)
        return text_format("waiting, since gpulot %s", daemon->trouble.message);
    if (is_throttled(daemon, lane))
        return text_format("waiting, since its array may run only %" PRId64 " at once",
                           lane->at_once);
    AUTO(error) refusal = {0};
    if (!fairshare_admit(daemon, lane, &refusal))
        return text_format("cannot start: it %s", refusal.message);
    const char *limit = fairshare_limit_reached(daemon, lane);
    if (limit)
        return text_format("waiting, since its user has all that %s allows", limit);
    struct demand demand = demand_as_asked(daemon, lane);
    char *drained = health_explain(daemon, lane->owner, &demand);
    if (drained)
        return drained;
    if (daemon->unsampled_since_ms && lane->gpus)
        return text_copy("waiting for NVIDIA's driver to answer");
    enum obstacle obstacle = EARLIER_JOB;
    FOR_EACH(stalled, &daemon->stalled)
        if (stalled->lane == lane->id)
            obstacle = stalled->obstacle;
    if (lane->kind)
        demand.gpu_mem_mib = AUTO_MIB;
    return plan_reason(obstacle, &demand);
}
