#include "core/plan/pass.h"

static bool is_throttled(struct pass *pass, const struct pass_lane *lane)
{
    return lane->at_once &&
           array_is_throttled(lane->at_once, pass->queue->running_in_array(pass, lane->array));
}

/* An array at its % limit wants no card for now. */
static bool whole_gpu_is_wanted(struct pass *pass)
{
    for (struct pass_lane lane = {0}; pass->queue->next_whole_gpu_lane(pass, &lane);)
        if (!is_throttled(pass, &lane))
            return true;
    return false;
}

static bool may_reserve(const struct pass *pass, const struct pass_user *user,
                        const struct demand *demand)
{
    if (pass->policy == POLICY_ONE_RESERVATION)
        return !pass->stalled.count;
    for (size_t i = 0; demand->gpus && i < pass->room->card_count; i++)
        if (demand->allowed & card_bit(i) && user->waiting_for[i] < MOST_RESERVING_LANES)
            return true;
    return !demand->gpus && user->waiting_for[ON_HOST] < MOST_RESERVING_LANES;
}

static void count_reservation(const struct pass *pass, struct pass_user *user,
                              const struct demand *demand)
{
    for (size_t i = 0; demand->gpus && i < pass->room->card_count; i++)
        user->waiting_for[i] += (demand->allowed & card_bit(i)) != 0;
    user->waiting_for[ON_HOST] += !demand->gpus;
}

bool pass_can_skip(const struct pass *pass, const struct pass_user *user,
                   const struct demand *least)
{
    enum obstacle obstacle = plan_obstacle(pass->room, least);
    return obstacle && !(obstacle_is_other_jobs(obstacle) && may_reserve(pass, user, least));
}

/* Returns the user whose turn it is, with that user's next lane, or NULL if no lane is left. */
static struct pass_user *next_turn(struct pass *pass)
{
    while (pass->users.count) {
        struct pass_user *least = pass->users.items;
        FOR_EACH(user, &pass->users)
            least = user->usage < least->usage ? user : least;
        if (!pass->queue->next_lane(pass, least))
            LIST_DROP(&pass->users, least);
        else if (!is_throttled(pass, &least->lane))
            return least;
    }
    return NULL;
}

/* Offers the first job of the user's lane. Returns whether the pass goes on. */
static bool offer_in_turn(struct pass *pass, struct pass_user *user)
{
    const struct pass_queue *queue = pass->queue;
    struct demand demand = queue->demand(pass, &user->lane, true);
    bool reserves = may_reserve(pass, user, &demand);
    struct placement placement = (reserves ? plan_place : plan_backfill)(pass->room, &demand);
    if (queue->after_offer)
        queue->after_offer(pass, &demand, placement.obstacle);
    if (!placement.obstacle) {
        user->usage += queue->cost ? queue->cost(pass, &demand) : 0;
        return queue->start(pass, &user->lane, &demand, placement.cards);
    }
    if (reserves && obstacle_is_other_jobs(placement.obstacle))
        count_reservation(pass, user, &demand);
    user->stalled_lanes++;
    *LIST_ADD(&pass->stalled) =
        (struct stalled_lane){user->lane.id, placement.obstacle, demand.is_too_long};
    return pass->policy != POLICY_IN_ORDER;
}

/* If the shortest job of a lane does not fit, none does. Returns whether the pass goes on. */
static bool backfill(struct pass *pass, int64_t lane_id)
{
    struct pass_lane lane = {lane_id};
    while (pass->queue->shortest_job(pass, &lane) && !is_throttled(pass, &lane)) {
        struct demand demand = pass->queue->demand(pass, &lane, false);
        struct placement placement = plan_backfill(pass->room, &demand);
        if (placement.obstacle)
            break;
        if (!pass->queue->start(pass, &lane, &demand, placement.cards))
            return false;
    }
    return true;
}

void pass_run(struct pass *pass)
{
    pass->room->pack = whole_gpu_is_wanted(pass);
    if (pass->queue->before_turns)
        pass->queue->before_turns(pass);
    for (struct pass_user *user; (user = next_turn(pass));)
        if (!offer_in_turn(pass, user))
            return;
    if (pass->queue->after_turns)
        pass->queue->after_turns(pass);
    /* Without a timeline, every reservation has begun, so there are no gaps. */
    bool has_gaps = pass->room->timeline && pass->room->timeline->count;
    FOR_EACH(stalled, &pass->stalled)
        if (((has_gaps && stalled->obstacle == EARLIER_JOB) || stalled->is_too_long) &&
            !backfill(pass, stalled->lane))
            return;
}

void pass_free(struct pass *pass)
{
    pass_users_free(&pass->users);
    free(pass->stalled.items);
}
