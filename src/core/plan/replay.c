#include "core/plan/replay.h"

/* Far enough from END_OF_TIME for any time limit to be added. */
#define LAST_REPLAYED_MS (END_OF_TIME / 2)

/* All jobs are sorted in two arrays, by lane and then by turn or by time limit. These point at one
 * lane's part of each, and move on past the jobs that have started. */
struct cursor {
    struct replay_job **in_turn, **by_limit, **in_turn_end, **by_limit_end;
};

struct player {
    struct replay *replay;
    struct room *room;
    struct cursor *cursors;
    size_t arrived, started;
    /* For one pass: the first job of each lane, in order, and how many have had their turn. */
    struct replay_job **heads;
    size_t head_count, turns;
};

static int by_turn(const void *a, const void *b)
{
    const struct replay_job *x = *(void *const *)a, *y = *(void *const *)b;
    return x->lane != y->lane ? three_way((int64_t)x->lane, (int64_t)y->lane) : three_way(x - y, 0);
}

static int by_limit(const void *a, const void *b)
{
    const struct replay_job *x = *(void *const *)a, *y = *(void *const *)b;
    if (x->lane != y->lane || x->lasts_ms == y->lasts_ms)
        return by_turn(a, b);
    return three_way(x->lasts_ms ? x->lasts_ms : END_OF_TIME,
                     y->lasts_ms ? y->lasts_ms : END_OF_TIME);
}

static bool has_started(const struct replay_job *job)
{
    return job->starts_ms != END_OF_TIME;
}

static struct replay_job *head_of(const struct player *player, size_t lane)
{
    struct cursor *cursor = &player->cursors[lane];
    while (cursor->in_turn < cursor->in_turn_end && has_started(*cursor->in_turn))
        cursor->in_turn++;
    bool waits = cursor->in_turn < cursor->in_turn_end &&
                 (*cursor->in_turn)->arrives_ms <= player->room->now_ms;
    return waits ? *cursor->in_turn : NULL;
}

/* Puts the lane's first job, if one waits, in its place among those that await their turn. */
static void add_head(struct player *player, size_t lane)
{
    struct replay_job *head = head_of(player, lane);
    if (!head)
        return;
    size_t at = player->head_count++;
    for (; at > player->turns && player->heads[at - 1] > head; at--)
        player->heads[at] = player->heads[at - 1];
    player->heads[at] = head;
}

/* For the pass, a lane's id and a job's id are their indexes, plus one. */
static bool give_lane(const struct player *player, const struct replay_job *job,
                      struct pass_lane *lane)
{
    const struct replay_lane *own = &player->replay->lanes.items[job->lane];
    *lane = (struct pass_lane){(int64_t)job->lane + 1, job - player->replay->jobs.items + 1,
                               .array = own->array, .at_once = own->at_once};
    return true;
}

static struct replay_job *job_of(const struct player *player, const struct pass_lane *lane)
{
    return &player->replay->jobs.items[lane->job - 1];
}

static struct demand demand_of_job(const struct player *player, const struct replay_job *job)
{
    struct demand demand = player->replay->lanes.items[job->lane].demand;
    demand.lasts_ms = job->lasts_ms;
    return demand;
}

static bool next_lane(struct pass *pass, struct pass_user *user)
{
    struct player *player = pass->context;
    if (user->lane.id && has_started(job_of(player, &user->lane)))
        add_head(player, job_of(player, &user->lane)->lane);
    return player->turns < player->head_count &&
           give_lane(player, player->heads[player->turns++], &user->lane);
}

static bool next_whole_gpu_lane(struct pass *pass, struct pass_lane *lane)
{
    const struct player *player = pass->context;
    for (size_t i = (size_t)lane->id; i < player->replay->lanes.count; i++) {
        const struct demand *demand = &player->replay->lanes.items[i].demand;
        const struct replay_job *head = head_of(player, i);
        if (head && demand->gpus && !demand->gpu_mem_mib)
            return give_lane(player, head, lane);
    }
    return false;
}

static bool shortest_job(struct pass *pass, struct pass_lane *lane)
{
    const struct player *player = pass->context;
    struct cursor *cursor = &player->cursors[lane->id - 1];
    while (cursor->by_limit < cursor->by_limit_end && has_started(*cursor->by_limit))
        cursor->by_limit++;
    for (struct replay_job **at = cursor->by_limit; at < cursor->by_limit_end && (*at)->lasts_ms;
         at++)
        if (!has_started(*at) && (*at)->arrives_ms <= player->room->now_ms)
            return give_lane(player, *at, lane);
    return false;
}

static int64_t running_in_array(struct pass *pass, int64_t array)
{
    const struct player *player = pass->context;
    int64_t count = 0;
    FOR_EACH(running, &player->replay->running)
        count += running->array == array;
    return count;
}

static struct demand demand_of_offer(struct pass *pass, const struct pass_lane *lane, bool in_turn)
{
    (void)in_turn;
    return demand_of_job(pass->context, job_of(pass->context, lane));
}

static bool start(struct pass *pass, const struct pass_lane *lane, const struct demand *demand,
                  card_set cards)
{
    struct player *player = pass->context;
    struct replay_job *job = job_of(player, lane);
    player->started++;
    player->replay->offers_left--;
    job->starts_ms = player->room->now_ms;
    job->cards = cards;
    int64_t runs_ms = job->runs_ms ? job->runs_ms : demand->lasts_ms;
    *LIST_ADD(&player->replay->running) =
        (struct replay_running){lane->array, runs_ms ? job->starts_ms + runs_ms : END_OF_TIME, job};
    return true;
}

/* The jobs are in order already, so they all count as one user's. */
static void run_pass(struct player *player)
{
    static const struct pass_queue queue = {next_lane,        next_whole_gpu_lane, shortest_job,
                                            running_in_array, demand_of_offer,     start};
    player->head_count = player->turns = 0;
    for (size_t i = 0; i < player->replay->lanes.count; i++)
        add_head(player, i);
    AUTO(pass) pass = {&queue, player, player->room, .policy = player->replay->policy};
    LIST_ADD(&pass.users)->owner = 0;
    pass_run(&pass);
    player->replay->offers_left -= smaller((int64_t)pass.stalled.count, MOST_RESERVING_LANES);
}

static void end_claims(const struct player *player, const struct replay_job *job)
{
    struct demand demand = demand_of_job(player, job);
    int64_t limit_ms = job->starts_ms + job->lasts_ms;
    for (size_t i = 0; i < player->room->card_count; i++)
        if (job->cards & card_bit(i))
            room_end_early(player->room, claim_end(player->room, &demand, i, limit_ms));
    room_end_early(player->room, claim_end(player->room, &demand, ON_HOST, limit_ms));
}

/* Moves on to the next arrival or end. False if there is none. */
static bool advance(struct player *player)
{
    struct replay *replay = player->replay;
    struct room *room = player->room;
    const struct replay_job *jobs = replay->jobs.items;
    while (player->arrived < replay->jobs.count && jobs[player->arrived].arrives_ms <= room->now_ms)
        player->arrived++;
    int64_t next_ms =
        player->arrived < replay->jobs.count ? jobs[player->arrived].arrives_ms : END_OF_TIME;
    room_drop_reservations(room);
    if (room->timeline->count)
        next_ms = smaller(next_ms, room->timeline->items[0].at_ms);
    FOR_EACH(running, &replay->running)
        next_ms = smaller(next_ms, running->ends_ms);
    if (next_ms > LAST_REPLAYED_MS)
        return false;
    for (size_t i = replay->running.count; i--;) {
        struct replay_running *running = &replay->running.items[i];
        if (running->ends_ms > next_ms)
            continue;
        if (running->job && running->job->runs_ms)
            end_claims(player, running->job);
        LIST_DROP(&replay->running, running);
    }
    room_advance(room, larger(next_ms, room->now_ms));
    return true;
}

void replay_run(struct replay *replay, struct room *room)
{
    size_t count = replay->jobs.count;
    AUTO_FREE struct replay_job **sorted = allocate(2 * count + 1, sizeof(void *));
    AUTO_FREE struct cursor *cursors = allocate(replay->lanes.count + 1, sizeof *cursors);
    for (size_t i = 0; i < count; i++) {
        sorted[i] = sorted[count + i] = &replay->jobs.items[i];
        sorted[i]->starts_ms = END_OF_TIME;
    }
    qsort(sorted, count, sizeof(void *), by_turn);
    qsort(sorted + count, count, sizeof(void *), by_limit);
    for (struct replay_job **at = sorted; at < sorted + count; at++) {
        struct cursor *cursor = &cursors[(*at)->lane];
        if (!cursor->in_turn)
            *cursor = (struct cursor){at, at + count};
        cursor->in_turn_end = at + 1;
        cursor->by_limit_end = at + count + 1;
    }
    AUTO_FREE struct replay_job **heads = allocate(count + 1, sizeof(void *));
    struct player player = {replay, room, cursors, .heads = heads};
    do
        run_pass(&player);
    while (player.started < count && replay->offers_left > 0 && advance(&player));
}

void replay_free(struct replay *replay)
{
    free(replay->lanes.items);
    free(replay->jobs.items);
    free(replay->running.items);
    *replay = (struct replay){0};
}
