#include "core/plan/rehearse.h"

#include "core/plan/internal.h"

/* Far enough from END_OF_TIME for any time limit to be added. */
#define LAST_REHEARSED_MS (END_OF_TIME / 2)

/* The jobs of one lane are a run in each of two sorted arrays. These move on past started ones. */
struct cursor {
    struct rehearsed_job **in_turn, **by_limit, **in_turn_end, **by_limit_end;
    bool offered; /* in this pass, and it did not fit */
};

struct stage {
    struct rehearsal *rehearsal;
    struct room *room;
    struct cursor *cursors;
    size_t arrived, started;
};

static int by_turn(const void *a, const void *b)
{
    const struct rehearsed_job *x = *(void *const *)a, *y = *(void *const *)b;
    return x->lane != y->lane ? three_way((int64_t)x->lane, (int64_t)y->lane) : three_way(x - y, 0);
}

static int by_limit(const void *a, const void *b)
{
    const struct rehearsed_job *x = *(void *const *)a, *y = *(void *const *)b;
    if (x->lane != y->lane || x->lasts_ms == y->lasts_ms)
        return by_turn(a, b);
    return three_way(x->lasts_ms ? x->lasts_ms : END_OF_TIME,
                     y->lasts_ms ? y->lasts_ms : END_OF_TIME);
}

static bool has_started(const struct rehearsed_job *job)
{
    return job->starts_ms != END_OF_TIME;
}

static bool is_throttled(const struct rehearsal *rehearsal, size_t lane)
{
    int64_t at_once = rehearsal->lanes.items[lane].at_once, running = 0;
    for (size_t i = 0; at_once && i < rehearsal->running.count; i++)
        running += rehearsal->running.items[i].lane == lane;
    return at_once && running >= at_once;
}

static struct rehearsed_job *head_of(const struct stage *stage, size_t lane)
{
    struct cursor *cursor = &stage->cursors[lane];
    while (cursor->in_turn < cursor->in_turn_end && has_started(*cursor->in_turn))
        cursor->in_turn++;
    bool waits = cursor->in_turn < cursor->in_turn_end &&
                 (*cursor->in_turn)->arrives_ms <= stage->room->now_ms;
    return waits && !is_throttled(stage->rehearsal, lane) ? *cursor->in_turn : NULL;
}

static struct rehearsed_job *shortest_of(const struct stage *stage, size_t lane)
{
    struct cursor *cursor = &stage->cursors[lane];
    while (cursor->by_limit < cursor->by_limit_end && has_started(*cursor->by_limit))
        cursor->by_limit++;
    if (is_throttled(stage->rehearsal, lane))
        return NULL;
    for (struct rehearsed_job **at = cursor->by_limit; at < cursor->by_limit_end; at++)
        if (!(*at)->lasts_ms || (!has_started(*at) && (*at)->arrives_ms <= stage->room->now_ms))
            return (*at)->lasts_ms ? *at : NULL;
    return NULL;
}

static struct rehearsed_job *next_in_turn(const struct stage *stage)
{
    struct rehearsed_job *first = NULL;
    for (size_t i = 0; i < stage->rehearsal->lanes.count; i++) {
        struct rehearsed_job *head = stage->cursors[i].offered ? NULL : head_of(stage, i);
        if (head && (!first || head < first))
            first = head;
    }
    return first;
}

static struct demand demand_of_job(const struct stage *stage, const struct rehearsed_job *job)
{
    struct demand demand = stage->rehearsal->lanes.items[job->lane].demand;
    demand.lasts_ms = job->lasts_ms;
    return demand;
}

static enum obstacle offer(struct stage *stage, struct rehearsed_job *job, bool in_turn)
{
    struct demand demand = demand_of_job(stage, job);
    struct placement placement = (in_turn ? plan_place : plan_backfill)(stage->room, &demand);
    stage->rehearsal->offers_left--;
    if (placement.obstacle)
        return placement.obstacle;
    stage->started++;
    job->starts_ms = stage->room->now_ms;
    job->cards = placement.cards;
    int64_t runs_ms = job->runs_ms ? job->runs_ms : job->lasts_ms;
    *LIST_ADD(&stage->rehearsal->running) =
        (struct occupant){job->lane, runs_ms ? job->starts_ms + runs_ms : END_OF_TIME, job};
    return NO_OBSTACLE;
}

static void take_pass(struct stage *stage)
{
    const struct rehearsal *rehearsal = stage->rehearsal;
    stage->room->pack = false;
    for (size_t i = 0; i < rehearsal->lanes.count; i++) {
        const struct demand *demand = &rehearsal->lanes.items[i].demand;
        stage->cursors[i].offered = false;
        stage->room->pack |= demand->gpus && !demand->gpu_mem_mib && head_of(stage, i);
    }
    size_t stalled = 0, held_back[MOST_STALLED], held_back_count = 0;
    size_t most_stalled = (size_t)smaller((int64_t)rehearsal->most_stalled, MOST_STALLED);
    for (struct rehearsed_job *job; stalled < most_stalled && (job = next_in_turn(stage));) {
        enum obstacle obstacle = offer(stage, job, true);
        stage->cursors[job->lane].offered = obstacle;
        stalled += obstacle != NO_OBSTACLE;
        if (obstacle == EARLIER_JOB)
            held_back[held_back_count++] = job->lane;
    }
    for (size_t i = 0; i < held_back_count; i++)
        for (struct rehearsed_job *job; (job = shortest_of(stage, held_back[i]));)
            if (offer(stage, job, false))
                break;
}

static void end_claims(const struct stage *stage, const struct rehearsed_job *job)
{
    struct demand demand = demand_of_job(stage, job);
    int64_t limit_ms = job->starts_ms + job->lasts_ms;
    for (size_t i = 0; i < stage->room->card_count; i++)
        if (job->cards & card_bit(i))
            room_end_early(stage->room, claim_end(stage->room, &demand, i, limit_ms));
    room_end_early(stage->room, claim_end(stage->room, &demand, ON_HOST, limit_ms));
}

/* Moves on to the next arrival or end. False if there is none. */
static bool advance(struct stage *stage)
{
    struct rehearsal *rehearsal = stage->rehearsal;
    struct room *room = stage->room;
    const struct rehearsed_job *jobs = rehearsal->jobs.items;
    while (stage->arrived < rehearsal->jobs.count &&
           jobs[stage->arrived].arrives_ms <= room->now_ms)
        stage->arrived++;
    int64_t next_ms =
        stage->arrived < rehearsal->jobs.count ? jobs[stage->arrived].arrives_ms : END_OF_TIME;
    room_drop_reservations(room);
    if (room->timeline->count)
        next_ms = smaller(next_ms, room->timeline->items[0].at_ms);
    FOR_EACH(occupant, &rehearsal->running)
        next_ms = smaller(next_ms, occupant->ends_ms);
    if (next_ms > LAST_REHEARSED_MS)
        return false;
    for (size_t i = rehearsal->running.count; i--;) {
        struct occupant *occupant = &rehearsal->running.items[i];
        if (occupant->ends_ms > next_ms)
            continue;
        if (occupant->job && occupant->job->runs_ms)
            end_claims(stage, occupant->job);
        LIST_DROP(&rehearsal->running, occupant);
    }
    room_advance(room, larger(next_ms, room->now_ms));
    return true;
}

void rehearse(struct rehearsal *rehearsal, struct room *room)
{
    size_t count = rehearsal->jobs.count;
    AUTO_FREE struct rehearsed_job **sorted = allocate(2 * count + 1, sizeof(void *));
    AUTO_FREE struct cursor *cursors = allocate(rehearsal->lanes.count + 1, sizeof *cursors);
    for (size_t i = 0; i < count; i++) {
        sorted[i] = sorted[count + i] = &rehearsal->jobs.items[i];
        sorted[i]->starts_ms = END_OF_TIME;
    }
    qsort(sorted, count, sizeof(void *), by_turn);
    qsort(sorted + count, count, sizeof(void *), by_limit);
    for (struct rehearsed_job **at = sorted; at < sorted + count; at++) {
        struct cursor *cursor = &cursors[(*at)->lane];
        if (!cursor->in_turn)
            *cursor = (struct cursor){at, at + count};
        cursor->in_turn_end = at + 1;
        cursor->by_limit_end = at + count + 1;
    }
    struct stage stage = {rehearsal, room, cursors};
    do
        take_pass(&stage);
    while (stage.started < count && rehearsal->offers_left > 0 && advance(&stage));
}

void rehearsal_free(struct rehearsal *rehearsal)
{
    free(rehearsal->lanes.items);
    free(rehearsal->jobs.items);
    free(rehearsal->running.items);
    *rehearsal = (struct rehearsal){0};
}
