/* Reservations and backfill, by example and on random workloads.
 *
 * The random ones are judged by sums over the running jobs that share no code with the planner. */

#include "unit.h"

#include "core/plan/replay.h"

enum {
    CARDS = 4,
    USABLE = 8000,
    CPUS = 16,
    MEM = 64000,
    JOBS = 120,
    LONGEST = 40,
    ROUNDS = 90,
};

struct job {
    struct demand demand;
    int64_t arrives, runs;
    int64_t starts; /* 0 while it waits */
    card_set cards;
};

struct world {
    struct job jobs[JOBS];
    int64_t now;
    int passed;
    struct room room;
    struct timeline timeline;
};

static void world_free(struct world *world)
{
    timeline_free(&world->timeline);
}

static bool is_running(const struct world *world, const struct job *job)
{
    return job->starts && world->now < job->starts + job->runs;
}

static bool is_waiting(const struct world *world, const struct job *job)
{
    return job->runs && !job->starts && job->arrives <= world->now;
}

static int64_t mib_of(const struct demand *demand)
{
    return demand->gpu_mem_mib ? demand->gpu_mem_mib : USABLE;
}

/* What a survey would find. */
static void survey(struct world *world)
{
    struct room *room = &world->room;
    world->timeline.count = 0;
    *room = (struct room){.card_count = CARDS,
                          .cpus.total = CPUS,
                          .mem_mib.total = MEM,
                          .now_ms = world->now,
                          .timeline = &world->timeline};
    for (size_t i = 0; i < CARDS; i++)
        room->cards[i] = (struct card_room){.working = true, .usable_mib = USABLE};
    for (const struct job *job = world->jobs; job < world->jobs + JOBS; job++) {
        const struct demand *demand = &job->demand;
        if (!is_running(world, job))
            continue;
        int64_t end = job->starts + demand->lasts_ms;
        room->cpus.taken += demand->cpus;
        room->mem_mib.taken += demand->mem_mib;
        if (demand->lasts_ms)
            timeline_add(room->timeline,
                         (struct event){end, false, false, ON_HOST, demand->mem_mib, demand->cpus});
        for (size_t i = 0; i < CARDS; i++) {
            if (!(job->cards & card_bit(i)))
                continue;
            room->cards[i].claims++;
            room->cards[i].whole |= !demand->gpu_mem_mib;
            room->cards[i].taken_mib += mib_of(demand);
            if (demand->lasts_ms)
                timeline_add(room->timeline,
                             (struct event){end, false, !demand->gpu_mem_mib, i, mib_of(demand)});
        }
    }
}

static struct demand ask(int64_t gpus, int64_t mib, int64_t cpus, int64_t lasts)
{
    return (struct demand){gpus, mib, cpus, 0, ~(card_set)0, lasts};
}

static struct placement offer(struct world *world, int64_t gpus, int64_t mib, int64_t cpus,
                              int64_t lasts)
{
    struct demand demand = ask(gpus, mib, cpus, lasts);
    return plan_place(&world->room, &demand);
}

TEST(a_job_that_ends_in_time_uses_reserved_room_and_no_other_does)
{
    AUTO(world) world = {0};
    survey(&world);
    assert_int_equal(offer(&world, 1, 0, 1, 100).cards, 1);
    assert_int_equal(offer(&world, 4, 0, 1, 0).reserved_from_ms, 100);
    assert_int_equal(offer(&world, 1, 0, 1, 101).obstacle, EARLIER_JOB);
    assert_int_equal(offer(&world, 1, 500, 1, 0).obstacle, EARLIER_JOB);
    assert_int_equal(offer(&world, 3, 0, 1, 100).cards, 14);
}

TEST(nothing_is_backfilled_before_a_job_that_may_end_at_any_moment)
{
    AUTO(world) world = {0};
    survey(&world);
    offer(&world, 1, 0, 1, 0);
    assert_int_equal(offer(&world, 4, 0, 1, 0).reserved_from_ms, 0);
    assert_int_equal(offer(&world, 1, 0, 1, 1).obstacle, EARLIER_JOB);
}

TEST(a_job_of_any_length_may_have_what_a_reservation_will_leave)
{
    AUTO(world) world = {0};
    survey(&world);
    offer(&world, 4, 5000, 1, 100);
    assert_int_equal(offer(&world, 4, 6000, 1, 0).reserved_from_ms, 100);
    assert_int_equal(offer(&world, 4, 2000, 1, 0).obstacle, NO_OBSTACLE);
    assert_int_equal(offer(&world, 1, 1, 1, 0).obstacle, EARLIER_JOB);
}

TEST(a_reservation_takes_the_cards_that_are_free_soonest_and_its_cpus)
{
    AUTO(world) world = {0};
    survey(&world);
    offer(&world, 1, 0, 1, 900);
    offer(&world, 1, 0, 1, 0);
    offer(&world, 1, 0, 1, 50);
    assert_int_equal(offer(&world, 2, 0, 12, 0).reserved_from_ms, 50);
    assert_int_equal(offer(&world, 0, 0, 2, 0).obstacle, NO_OBSTACLE);
    assert_int_equal(offer(&world, 0, 0, 2, 51).obstacle, EARLIER_JOB);
    assert_int_equal(offer(&world, 1, 0, 3, 50).cards, 8);
}

TEST(a_reserved_lot_on_a_card_that_admits_one_process_is_all_of_it)
{
    AUTO(world) world = {0};
    survey(&world);
    world.room.cards[3].exclusive = true;
    offer(&world, 3, 0, 1, 0);
    assert_int_equal(offer(&world, 4, 1000, 1, 0).obstacle, GPUS_BUSY);
    assert_int_equal(offer(&world, 1, 1000, 1, 0).obstacle, EARLIER_JOB);
}

/* `unlimited` of ten jobs have no time limit. Half of the rest end well before theirs. */
static void fill(struct world *world, uint64_t seed, int64_t unlimited)
{
    int64_t arrives = 1;
    for (struct job *job = world->jobs; job < world->jobs + JOBS; job++) {
        bool large = random_below(&seed, 5) == 0;
        int64_t limit = 1 + random_below(&seed, random_below(&seed, 2) ? LONGEST : LONGEST / 8);
        arrives += random_below(&seed, 4);
        *job = (struct job){.arrives = arrives, .demand.allowed = ~(card_set)0};
        job->runs = random_below(&seed, 2) ? limit : 1 + random_below(&seed, limit);
        job->demand.lasts_ms = random_below(&seed, 10) < unlimited ? 0 : limit;
        job->demand.gpus = large ? 1 + random_below(&seed, CARDS) : random_below(&seed, 8) > 0;
        if (job->demand.gpus && (!large || random_below(&seed, 3) == 0))
            job->demand.gpu_mem_mib = 1 + random_below(&seed, large ? USABLE : USABLE / 2);
        job->demand.cpus = 1 + random_below(&seed, large ? CPUS : 2);
        job->demand.mem_mib = random_below(&seed, large ? MEM : MEM / 16);
        if (!large && random_below(&seed, 4) == 0)
            job->demand.allowed = (card_set)(1 + random_below(&seed, (1 << CARDS) - 1));
    }
}

struct spare {
    int64_t mib[CARDS], cpus, mem_mib;
};

static void deduct(struct spare *spare, const struct demand *demand, card_set cards)
{
    spare->cpus -= demand->cpus;
    spare->mem_mib -= demand->mem_mib;
    for (size_t i = 0; i < CARDS; i++)
        spare->mib[i] -= cards & card_bit(i) ? mib_of(demand) : 0;
}

/* What is certain to be free at `time`, if nothing more starts. */
static struct spare spare_at(const struct world *world, int64_t time)
{
    struct spare spare = {{USABLE, USABLE, USABLE, USABLE}, CPUS, MEM};
    for (const struct job *job = world->jobs; job < world->jobs + JOBS; job++)
        if (is_running(world, job) &&
            (!job->demand.lasts_ms || time < job->starts + job->demand.lasts_ms))
            deduct(&spare, &job->demand, job->cards);
    return spare;
}

static card_set cards_with_room(const struct spare *spare, const struct demand *demand)
{
    card_set cards = 0;
    for (size_t i = 0; i < CARDS; i++)
        cards |= spare->mib[i] >= mib_of(demand) ? card_bit(i) : 0;
    return cards & demand->allowed;
}

static bool has_room(const struct spare *spare, const struct demand *demand)
{
    return card_count(cards_with_room(spare, demand)) >= demand->gpus &&
           spare->cpus >= demand->cpus && spare->mem_mib >= demand->mem_mib;
}

/* By when the time limits assure `demand` of room, or END_OF_TIME. */
static int64_t assured_by(const struct world *world, const struct demand *demand)
{
    for (int64_t time = world->now; time <= world->now + LONGEST; time++) {
        struct spare spare = spare_at(world, time);
        if (has_room(&spare, demand))
            return time;
    }
    return END_OF_TIME;
}

static struct job *first_waiting(struct world *world)
{
    for (struct job *job = world->jobs; job < world->jobs + JOBS; job++)
        if (is_waiting(world, job))
            return job;
    return NULL;
}

/* The world as a queue for the pass. Each job has a lane of its own, whose id is its index + 1. */
static struct job *job_of(const struct pass *pass, const struct pass_lane *lane)
{
    return &((struct world *)pass->context)->jobs[lane->id - 1];
}

static bool next_waiting(struct pass *pass, struct pass_lane *lane)
{
    while (++lane->id <= JOBS)
        if (is_waiting(pass->context, job_of(pass, lane)))
            return true;
    return false;
}

static bool next_lane(struct pass *pass, struct pass_user *user)
{
    return next_waiting(pass, &user->lane);
}

static bool next_whole_gpu_lane(struct pass *pass, struct pass_lane *lane)
{
    while (next_waiting(pass, lane))
        if (job_of(pass, lane)->demand.gpus && !job_of(pass, lane)->demand.gpu_mem_mib)
            return true;
    return false;
}

static bool shortest_job(struct pass *pass, struct pass_lane *lane)
{
    return is_waiting(pass->context, job_of(pass, lane)) && job_of(pass, lane)->demand.lasts_ms;
}

static struct demand demand_of_lane(struct pass *pass, const struct pass_lane *lane, bool in_turn)
{
    (void)in_turn;
    return job_of(pass, lane)->demand;
}

static bool start(struct pass *pass, const struct pass_lane *lane, const struct demand *demand,
                  card_set cards)
{
    struct world *world = pass->context;
    struct spare spare = spare_at(world, world->now);
    assert_true(has_room(&spare, demand));
    assert_int_equal(card_count(cards), demand->gpus);
    assert_int_equal(cards & ~cards_with_room(&spare, demand), 0);
    job_of(pass, lane)->starts = world->now;
    job_of(pass, lane)->cards = cards;
    world->passed += pass->stalled.count > 0;
    return true;
}

/* Returns how many jobs started while an earlier one waits. */
static int take_pass(struct world *world, enum pass_policy policy)
{
    static const struct pass_queue queue = {next_lane, next_whole_gpu_lane, shortest_job,
                                            .demand = demand_of_lane, .start = start};
    survey(world);
    world->passed = 0;
    AUTO(pass) pass = {&queue, world, &world->room, .policy = policy};
    LIST_ADD(&pass.users)->owner = 0;
    pass_run(&pass);
    return world->passed;
}

static bool all_have_started(const struct world *world)
{
    for (const struct job *job = world->jobs; job < world->jobs + JOBS; job++)
        if (!job->starts)
            return false;
    return true;
}

/* The first in line waits for those that hold its GPUs, and then at most for those that hold the
 * rest. It is judged afresh after every pass, so no later job can have put it off. */
TEST(nothing_is_overbooked_nothing_starves_and_no_reservation_is_delayed)
{
    int passed = 0, assured = 0;
    for (uint64_t round = 0; round < ROUNDS; round++) {
        AUTO(world) world = {0};
        fill(&world, round, (int64_t)(round % 3) * 3);
        const struct job *first = NULL;
        int64_t since = 0, promise = END_OF_TIME;
        for (world.now = 1; !all_have_started(&world); world.now++) {
            int64_t before = first && !first->starts ? assured_by(&world, &first->demand) : 0;
            passed += take_pass(&world, POLICY_BACKFILL);
            if (first_waiting(&world) != first) {
                first = first_waiting(&world);
                since = world.now;
                promise = before = END_OF_TIME;
            }
            if (!first)
                continue;
            int64_t after = assured_by(&world, &first->demand);
            assert_in_range(after, world.now + 1, smaller(promise, before));
            assert_in_range(world.now - since, 0, 2 * LONGEST);
            promise = after;
            assured += after != END_OF_TIME;
        }
    }
    assert_true(passed > ROUNDS * 10 && assured > ROUNDS * 100);
}

/* The room that the pass has reserved for the one job that it let reserve. */
static card_set reserved_cards(const struct world *world, int64_t *from)
{
    card_set cards = 0;
    FOR_EACH(event, &world->timeline) {
        if (event->begins) {
            cards |= event->card == ON_HOST ? 0 : card_bit(event->card);
            *from = event->at_ms;
        }
    }
    return cards;
}

TEST(no_job_waits_that_could_run_without_delaying_the_reservation)
{
    int held_back = 0;
    for (uint64_t round = 0; round < ROUNDS; round++) {
        AUTO(world) world = {0};
        fill(&world, ROUNDS + round, 0);
        for (world.now = 1; !all_have_started(&world); world.now++) {
            take_pass(&world, POLICY_ONE_RESERVATION);
            const struct job *first = first_waiting(&world);
            if (!first)
                continue;
            int64_t from = 0;
            card_set reserved = reserved_cards(&world, &from);
            assert_int_equal(from, assured_by(&world, &first->demand));
            assert_int_equal(card_count(reserved), first->demand.gpus);
            struct spare now = spare_at(&world, world.now), both = spare_at(&world, from);
            deduct(&both, &first->demand, reserved);
            both.cpus = smaller(both.cpus, now.cpus);
            both.mem_mib = smaller(both.mem_mib, now.mem_mib);
            for (size_t i = 0; i < CARDS; i++)
                both.mib[i] = smaller(both.mib[i], now.mib[i]);
            for (const struct job *job = first; job < world.jobs + JOBS; job++) {
                if (!is_waiting(&world, job))
                    continue;
                bool ends_in_time = world.now + job->demand.lasts_ms <= from;
                assert_false(has_room(ends_in_time ? &now : &both, &job->demand));
                held_back += has_room(&now, &job->demand);
            }
        }
    }
    assert_true(held_back > ROUNDS * 10);
}

/* With a lane for each job, and a pass wherever a job comes or goes. */
TEST(a_replay_starts_each_job_when_and_where_single_passes_do)
{
    for (uint64_t round = 0; round < ROUNDS / 5; round++) {
        AUTO(world) world = {.now = 1};
        AUTO(replay) replay = {.offers_left = INT64_MAX};
        fill(&world, round, (int64_t)(round % 2) * 3);
        for (size_t i = 0; i < JOBS; i++) {
            struct job *job = &world.jobs[i];
            LIST_ADD(&replay.lanes)->demand = job->demand;
            *LIST_ADD(&replay.jobs) =
                (struct replay_job){0, i, job->demand.lasts_ms, job->runs, job->arrives};
        }
        survey(&world);
        replay_run(&replay, &world.room);
        for (; world.now < (int64_t)JOBS * LONGEST; world.now++) {
            bool changes = false;
            for (const struct job *job = world.jobs; job < world.jobs + JOBS; job++)
                changes |= job->arrives == world.now ||
                           (job->starts && job->starts + job->runs == world.now);
            if (changes)
                take_pass(&world, POLICY_BACKFILL);
        }
        for (size_t i = 0; i < JOBS; i++) {
            assert_int_equal(replay.jobs.items[i].starts_ms, world.jobs[i].starts);
            assert_int_equal(replay.jobs.items[i].cards, world.jobs[i].cards);
        }
    }
}

TEST(a_replay_finds_the_short_job_in_a_lane_and_keeps_an_arrays_limit)
{
    AUTO(world) world = {0};
    AUTO(replay) replay = {.offers_left = INT64_MAX};
    survey(&world);
    offer(&world, 1, 0, 1, 100);
    *LIST_ADD(&replay.lanes) = (struct replay_lane){0, ask(4, 0, 1, 0)};
    *LIST_ADD(&replay.lanes) = (struct replay_lane){0, ask(1, 0, 1, 0), .array = 1, .at_once = 1};
    static const int64_t lasts[] = {50, 500, 0, 30, 60, 200};
    static const int64_t starts[] = {100, 150, 650, 0, 30, END_OF_TIME};
    for (size_t i = 0; i < COUNT(lasts); i++)
        *LIST_ADD(&replay.jobs) = (struct replay_job){0, i > 0, lasts[i]};
    replay_run(&replay, &world.room);
    for (size_t i = 0; i < COUNT(lasts); i++)
        assert_int_equal(replay.jobs.items[i].starts_ms, starts[i]);
}

static void add_lane_with_job(struct replay *replay, struct replay_lane lane, int64_t lasts)
{
    *LIST_ADD(&replay->jobs) = (struct replay_job){0, replay->lanes.count, lasts};
    *LIST_ADD(&replay->lanes) = lane;
}

TEST(an_arrays_limit_holds_across_its_lanes)
{
    AUTO(world) world = {0};
    AUTO(replay) replay = {.offers_left = INT64_MAX};
    survey(&world);
    add_lane_with_job(&replay, (struct replay_lane){0, ask(1, 1000, 1, 0), 7, 1}, 100);
    add_lane_with_job(&replay, (struct replay_lane){0, ask(1, 2000, 1, 0), 7, 1}, 100);
    replay_run(&replay, &world.room);
    assert_int_equal(replay.jobs.items[1].starts_ms, 100);
}

/* The large job still reserves, so the last one, which would fit, waits behind it. */
TEST(any_number_of_lanes_that_wait_for_one_card_leave_the_others_to_later_jobs)
{
    enum {
        WAITING = 5 * MOST_RESERVING_LANES
    };
    AUTO(world) world = {0};
    AUTO(replay) replay = {.offers_left = INT64_MAX};
    survey(&world);
    struct demand first_card = ask(1, 0, 1, 0);
    first_card.allowed = 1;
    for (int i = 0; i <= WAITING; i++)
        add_lane_with_job(&replay, (struct replay_lane){0, first_card}, 0);
    add_lane_with_job(&replay, (struct replay_lane){0, ask(1, 0, 1, 0)}, 100);
    add_lane_with_job(&replay, (struct replay_lane){0, ask(3, 0, 1, 0)}, 50);
    add_lane_with_job(&replay, (struct replay_lane){0, ask(1, 0, 1, 0)}, 500);
    replay_run(&replay, &world.room);
    static const int64_t starts[] = {END_OF_TIME, 0, 100, 150};
    for (size_t i = 0; i < COUNT(starts); i++)
        assert_int_equal(replay.jobs.items[WAITING + i].starts_ms, starts[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_that_ends_in_time_uses_reserved_room_and_no_other_does),
        cmocka_unit_test(nothing_is_backfilled_before_a_job_that_may_end_at_any_moment),
        cmocka_unit_test(a_job_of_any_length_may_have_what_a_reservation_will_leave),
        cmocka_unit_test(a_reservation_takes_the_cards_that_are_free_soonest_and_its_cpus),
        cmocka_unit_test(a_reserved_lot_on_a_card_that_admits_one_process_is_all_of_it),
        cmocka_unit_test(nothing_is_overbooked_nothing_starves_and_no_reservation_is_delayed),
        cmocka_unit_test(no_job_waits_that_could_run_without_delaying_the_reservation),
        cmocka_unit_test(a_replay_starts_each_job_when_and_where_single_passes_do),
        cmocka_unit_test(a_replay_finds_the_short_job_in_a_lane_and_keeps_an_arrays_limit),
        cmocka_unit_test(an_arrays_limit_holds_across_its_lanes),
        cmocka_unit_test(any_number_of_lanes_that_wait_for_one_card_leave_the_others_to_later_jobs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
