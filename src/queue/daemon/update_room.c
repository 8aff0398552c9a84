#include "queue/daemon/update_room.h"

#include "core/job/units.h"
#include "core/plan/fit.h"
#include "node/machine/allowed_gpus.h"
#include "node/machine/limits.h"
#include "queue/daemon/demand.h"
#include "queue/daemon/fairshare.h"

enum {
    SAMPLE_AGE_MS = 300,
    SAMPLE_WAIT_MS = 1000,
    END_SLACK_MS = 50 /* the ends of one lot's claims are not written at one instant */
};

static void reserve(struct update_room *room, const struct demand *demand)
{
    plan_place(&room->survey.room, demand);
    room->has_reservations = true;
}

static void reserve_for_user(struct update_room *room, int64_t owner)
{
    struct queue *queue = room->scheduler->queue;
    AUTO(lane) lane = {.owner = owner};
    for (int count = 0; count < MOST_RESERVING_LANES && lane_next(&queue->store, &lane); count++) {
        if (array_is_throttled(lane.at_once, attempts_in_array(&queue->attempts, lane.array_id)))
            continue;
        struct demand demand = demand_of_head(room->scheduler->health, &lane);
        auto_size_demand(queue, &lane, &room->survey.room, &demand);
        if (fairshare_limit_reached(queue, &demand))
            return;
        reserve(room, &demand);
    }
}

/* The administrator decides who waits, and when maintenance begins. */
static bool is_administrator(const struct update_room *room)
{
    return room->scheduler->queue->is_system && room->asker == 0;
}

static bool survey_once(struct update_room *room, struct error *err)
{
    struct queue *queue = room->scheduler->queue;
    struct machine *machine = &queue->machine;
    if (room->is_surveyed)
        return true;
    machine_refresh(machine, SAMPLE_AGE_MS, SAMPLE_WAIT_MS);
    if (!survey_with_timeline(machine, &room->survey, &room->timeline, err))
        return false;
    room->is_surveyed = true;
    if (is_administrator(room))
        return true;
    AUTO(tickets) tickets = {0};
    waitlist_read(&room->scheduler->waitlist, machine, &tickets, &tickets);
    FOR_EACH(ticket, &tickets) {
        struct demand demand = waitlist_demand(ticket, &machine->sample);
        reserve(room, &demand);
    }
    AUTO(pass_users) users = {0};
    fairshare_list_users(queue, &users);
    FOR_EACH(user, &users)
        if (user->owner != room->asker)
            reserve_for_user(room, user->owner);
    return true;
}

static bool refuse_reserved(const char *what, struct error *err)
{
    return error_set(err,
                     "%s would delay a waiting job of another user or another gpulot command, for "
                     "which that room is reserved",
                     what);
}

/* `held` is the job's present lot, with the time that it has left after the change. */
static bool take_memory(struct room *room, const struct demand *held, int64_t lot_mib,
                        struct error *err)
{
    struct demand more = {held->gpus, lot_mib - held->gpu_mem_mib, .allowed = held->allowed,
                          .lasts_ms = held->lasts_ms};
    enum obstacle obstacle = plan_backfill(room, &more).obstacle;
    if (!obstacle)
        return true;
    if (obstacle == EARLIER_JOB)
        return refuse_reserved("a larger lot", err);
    int64_t least_mib = INT64_MAX;
    for (size_t i = 0; i < room->card_count; i++)
        if (held->allowed & card_bit(i))
            least_mib = smaller(least_mib, larger(free_mib(&room->cards[i], WITH_CLAIMS), 0));
    if (least_mib >= more.gpu_mem_mib)
        return error_set(err, "its GPU is not answering");
    return error_set(err, "its GPU has no room for %s more, so its lot can be %s at most",
                     size_label(more.gpu_mem_mib).text,
                     size_label(held->gpu_mem_mib + least_mib).text);
}

/* The job's claims end at `end_ms`. Staying on is like starting again at that time. */
static bool take_time(struct room *room, struct demand held, int64_t end_ms, struct error *err)
{
    int64_t from_ms = end_ms + END_SLACK_MS;
    if (held.lasts_ms && (held.lasts_ms += room->now_ms - from_ms) <= 0)
        return true;
    AUTO(timeline) timeline = {0};
    FOR_EACH(event, room->timeline)
        *LIST_ADD(&timeline) = *event;
    struct room then = *room;
    then.timeline = &timeline;
    room_advance(&then, from_ms);
    if (plan_obstacle(&then, &held) == EARLIER_JOB)
        return refuse_reserved("more time", err);
    for (size_t card = 0; card <= ON_HOST; card++) {
        if (card < ON_HOST && !(held.allowed & card_bit(card)))
            continue;
        struct event stay = claim_end(room, &held, card, from_ms);
        stay.begins = true;
        timeline_add(room->timeline, stay);
    }
    return true;
}

static bool check_planned_drains(const struct machine *machine, int64_t owner, struct demand held,
                                 struct error *err)
{
    drains_restrict_demand(machine, uid_of_owner(owner), &held);
    return !held.is_too_long ||
           error_set(err,
                     "it would still be running when a planned drain begins; see `gpulot gpus`");
}

static int64_t claimed_until_ms(struct machine *machine, const struct attempt *attempt)
{
    AUTO(error) ignored = {0};
    const struct ledger *host = machine_host_ledger(machine, &ignored);
    return host ? cell_read(host->fd, CLAIM_ENDS, attempt->lot.host.slot) : -1;
}

bool update_room_take(struct update_room *room, const struct attempt *attempt,
                      const struct request *before, const struct request *after, int64_t ran_ms,
                      struct error *err)
{
    struct machine *machine = &room->scheduler->queue->machine;
    /* On a card that admits one process, the claim is whole already. */
    bool grows = after->gpu_mem_mib > before->gpu_mem_mib && attempt->lot.gpus.count &&
                 !attempt->lot.gpus.items[0].whole;
    bool stays = before->time_seconds &&
                 (!after->time_seconds || after->time_seconds > before->time_seconds);
    if (!grows && !stays)
        return true;
    if (!survey_once(room, err))
        return false;
    struct demand held = demand_of(before, 0);
    held.max_per_gpu = 0;
    if (attempt->kind)
        held.gpu_mem_mib = attempt->demand.gpu_mem_mib;
    FOR_EACH(gpu, &attempt->lot.gpus)
        held.allowed |= cards_from_uuids(&machine->sample, gpu->uuid);
    if (after->time_seconds)
        held.lasts_ms =
            lot_lasts_ms(after->time_seconds, machine->settings.kill_grace_seconds) - ran_ms;
    if (stays && !is_administrator(room) &&
        !check_planned_drains(machine, attempt->owner, held, err))
        return false;
    int64_t end_ms = claimed_until_ms(machine, attempt);
    return (!grows || take_memory(&room->survey.room, &held, after->gpu_mem_mib, err)) &&
           (!stays || !room->has_reservations || end_ms <= room->survey.room.now_ms ||
            take_time(&room->survey.room, held, end_ms, err));
}

void update_room_free(struct update_room *room)
{
    timeline_free(&room->timeline);
}
