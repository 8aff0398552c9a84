#include "node/machine/update_room.h"

#include "core/job/units.h"
#include "core/plan/fit.h"
#include "node/machine/allowed_gpus.h"

enum {
    SAMPLE_AGE_MS = 300,
    SAMPLE_WAIT_MS = 1000,
    END_SLACK_MS = 50 /* the ends of one lot's claims are not written at one instant */
};

void update_room_reserve(struct update_room *room, const struct demand *demand)
{
    plan_place(&room->survey.room, demand);
    room->has_reservations = true;
}

static bool survey_once(struct update_room *room, struct error *err)
{
    struct machine *machine = room->machine;
    if (room->is_surveyed)
        return true;
    machine_refresh(machine, SAMPLE_AGE_MS, SAMPLE_WAIT_MS);
    if (!survey_with_timeline(machine, &room->survey, &room->timeline, err))
        return false;
    room->is_surveyed = true;
    if (room->is_administrator)
        return true;
    AUTO(tickets) tickets = {0};
    waitlist_read(room->waitlist, machine, &tickets, &tickets);
    FOR_EACH(ticket, &tickets) {
        struct demand demand = waitlist_demand(ticket, &machine->sample);
        update_room_reserve(room, &demand);
    }
    if (room->reserve_more)
        room->reserve_more(room);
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

static bool check_planned_drains(const struct machine *machine, int64_t uid, struct demand held,
                                 struct error *err)
{
    drains_restrict_demand(machine, uid, &held);
    return !held.is_too_long ||
           error_set(err,
                     "it would still be running when a planned drain begins; see `gpulot gpus`");
}

static int64_t claimed_until_ms(struct machine *machine, const struct lot *lot)
{
    AUTO(error) ignored = {0};
    const struct ledger *host = machine_host_ledger(machine, &ignored);
    return host ? cell_read(host->fd, CLAIM_ENDS, lot->host.slot) : -1;
}

bool update_room_take(struct update_room *room, const struct running_change *change,
                      struct error *err)
{
    struct machine *machine = room->machine;
    const struct lot *lot = change->lot;
    const struct request *before = change->before, *after = change->after;
    /* On a card that admits one process, the claim is whole already. */
    bool grows =
        after->gpu_mem_mib > before->gpu_mem_mib && lot->gpus.count && !lot->gpus.items[0].whole;
    bool stays = before->time_seconds &&
                 (!after->time_seconds || after->time_seconds > before->time_seconds);
    if (!grows && !stays)
        return true;
    if (!survey_once(room, err))
        return false;
    struct demand held = demand_of(before, 0);
    held.max_per_gpu = 0;
    held.gpu_mem_mib = change->lot_mib;
    FOR_EACH(gpu, &lot->gpus)
        held.allowed |= cards_from_uuids(&machine->sample, gpu->uuid);
    if (after->time_seconds)
        held.lasts_ms = lot_lasts_ms(after->time_seconds, machine->settings.kill_grace_seconds) -
                        change->ran_ms;
    if (stays && !room->is_administrator && !check_planned_drains(machine, change->uid, held, err))
        return false;
    int64_t end_ms = claimed_until_ms(machine, lot);
    return (!grows || take_memory(&room->survey.room, &held, after->gpu_mem_mib, err)) &&
           (!stays || !room->has_reservations || end_ms <= room->survey.room.now_ms ||
            take_time(&room->survey.room, held, end_ms, err));
}

void update_room_free(struct update_room *room)
{
    timeline_free(&room->timeline);
}
