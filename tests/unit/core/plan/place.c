/* The planner, by example and on random workloads. */

#include "unit.h"

#include "core/plan/plan.h"

enum {
    USABLE = 7936
};

static struct room room_of(size_t cards, int64_t cpus)
{
    struct room room = {.card_count = cards, .cpus.total = cpus, .mem_mib.total = 65536};
    for (size_t i = 0; i < cards; i++)
        room.cards[i] = (struct card_room){.working = true, .usable_mib = USABLE};
    return room;
}

static struct placement place(struct room *room, int64_t gpus, int64_t mib)
{
    return plan_place(room, &(struct demand){gpus, mib, 1, 0, ~(card_set)0});
}

TEST(lots_spread_over_idle_cards_unless_a_whole_card_is_wanted)
{
    struct room room = room_of(3, 56);
    assert_int_equal(place(&room, 1, 2048).cards, 1);
    assert_int_equal(place(&room, 1, 2048).cards, 2);
    room.pack = true;
    assert_int_equal(place(&room, 1, 2048).cards, 1);
}

TEST(a_little_foreign_memory_does_not_block_a_whole_claim)
{
    struct room room = room_of(2, 56);
    room.cards[0].foreign_mib = 3000;
    room.cards[1].foreign_mib = 100;
    assert_int_equal(place(&room, 2, 0).obstacle, FOREIGN_MEMORY);
    assert_int_equal(place(&room, 1, 0).cards, 2);
    assert_int_equal(place(&room, 1, USABLE - 3000).cards, 1);
}

TEST(a_card_that_admits_one_process_is_never_shared)
{
    struct room room = room_of(1, 56);
    room.cards[0].exclusive = true;
    assert_int_equal(place(&room, 1, 1024).obstacle, NO_OBSTACLE);
    assert_int_equal(place(&room, 1, 1024).obstacle, GPUS_BUSY);
}

struct job {
    struct demand demand;
    card_set cards;
    int64_t ends; /* 0 while it waits */
};

static struct demand random_demand(uint64_t *seed)
{
    bool large = random_below(seed, 10) == 0;
    return (struct demand){
        .gpus = large ? 1 + random_below(seed, 4) : random_below(seed, 8) > 0,
        .gpu_mem_mib = large ? random_below(seed, 2) * USABLE : 1 + random_below(seed, 4000),
        .cpus = 1 + random_below(seed, large ? 16 : 2),
        .mem_mib = random_below(seed, large ? 65536 : 4096),
        .allowed = ~(card_set)0,
    };
}

/* Counts afresh what the running jobs hold, and checks that it is all there. */
static struct room room_left(const struct job *jobs, size_t count, int64_t now)
{
    struct room room = room_of(4, 16);
    for (const struct job *job = jobs; job < jobs + count; job++) {
        if (job->ends <= now)
            continue;
        assert_int_equal(card_count(job->cards), job->demand.gpus);
        room.cpus.taken += job->demand.cpus;
        room.mem_mib.taken += job->demand.mem_mib;
        for (size_t i = 0; i < room.card_count; i++) {
            struct card_room *card = &room.cards[i];
            if (!(job->cards & card_bit(i)))
                continue;
            card->claims++;
            card->whole |= !job->demand.gpu_mem_mib;
            card->taken_mib += job->demand.gpu_mem_mib ? job->demand.gpu_mem_mib : USABLE;
            assert_true(card->taken_mib <= USABLE && (!card->whole || card->claims == 1));
        }
    }
    assert_true(room.cpus.taken <= room.cpus.total && room.mem_mib.taken <= room.mem_mib.total);
    return room;
}

/* The first job waits at most for those that hold its GPUs, and then for those that hold the rest.
 */
TEST(nothing_is_overbooked_and_the_first_in_line_never_starves)
{
    enum {
        JOBS = 200,
        LONGEST = 10
    };
    for (uint64_t round = 0; round < 50; round++) {
        uint64_t seed = round;
        struct job jobs[JOBS];
        for (size_t i = 0; i < JOBS; i++)
            jobs[i] = (struct job){random_demand(&seed)};
        size_t first = 0;
        for (int64_t now = 1, first_since = 1; first < JOBS; now++) {
            struct room room = room_left(jobs, JOBS, now);
            for (struct job *job = jobs + first; job < jobs + JOBS; job++) {
                if (job->ends)
                    continue;
                struct placement placement = plan_place(&room, &job->demand);
                job->cards = placement.cards;
                job->ends = placement.obstacle ? 0 : now + 1 + random_below(&seed, LONGEST);
            }
            room_left(jobs, JOBS, now);
            for (; first < JOBS && jobs[first].ends; first++)
                first_since = now;
            assert_in_range(now - first_since, 0, 2 * LONGEST);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lots_spread_over_idle_cards_unless_a_whole_card_is_wanted),
        cmocka_unit_test(a_little_foreign_memory_does_not_block_a_whole_claim),
        cmocka_unit_test(a_card_that_admits_one_process_is_never_shared),
        cmocka_unit_test(nothing_is_overbooked_and_the_first_in_line_never_starves),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
