/* Choosing the jobs that make way. */

#include "core/plan/preempt.h"

#include "unit.h"

enum {
    CARD_MIB = 8000
};

static struct room room_with(size_t cards, const struct victims *victims)
{
    struct room room = {.card_count = cards, .cpus.total = 16, .mem_mib.total = 64000};
    for (size_t i = 0; i < cards; i++)
        room.cards[i] = (struct card_room){.working = true, .usable_mib = CARD_MIB};
    FOR_EACH(victim, victims) {
        room.cpus.taken += victim->cpus;
        for (size_t i = 0; i < cards; i++) {
            if (victim->cards & card_bit(i)) {
                room.cards[i].claims++;
                room.cards[i].taken_mib += victim->gpu_mem_mib;
                room.cards[i].whole |= victim->gpu_mem_mib == CARD_MIB;
            }
        }
    }
    return room;
}

/* Bit N is job N. */
static uint64_t chosen(const struct victims *victims)
{
    uint64_t jobs = 0;
    FOR_EACH(victim, victims)
        jobs |= (uint64_t)victim->is_chosen << victim->job;
    return jobs;
}

TEST(the_lowest_priorities_and_then_the_youngest_make_way)
{
    static const struct {
        struct demand demand;
        int64_t reserved_mib, mem_taken_mib;
        uint64_t jobs;
    } cases[] = {
        {{1, 1000, 1}, .jobs = 0},
        {{1, 3000, 1}, .jobs = 1 << 2},
        {{1, 5000, 1}, .jobs = 1 << 1 | 1 << 2},
        {{1, 0, 1}, .jobs = 1 << 0 | 1 << 1 | 1 << 2},
        {{2, 0, 1}, .jobs = 1 << 0 | 1 << 1 | 1 << 2 | 1 << 3},
        {{3, 0, 1}, .jobs = 0},
        {{0, 0, 10}, .jobs = 1 << 2},
        {{1, 3000, 1}, .reserved_mib = 2000, .jobs = 1 << 1 | 1 << 2},
        {{1, 3000, 1}, .mem_taken_mib = 63000, .jobs = 0},
        {{1, 3000, 1, 63000}, .jobs = 0},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct victim running[] = {
            {0, 1, 30, 1, 2000, 2, 1500},
            {1, 0, 10, 1, 2000, 2, 1500},
            {2, 0, 20, 1, 2000, 2, 1500},
            {3, 2, 40, 2, CARD_MIB, 2, 1500},
        };
        struct victims victims = {running, COUNT(running)};
        struct room room = room_with(2, &victims);
        struct demand demand = cases[i].demand;
        demand.allowed = 3;
        room.cards[0].reserved_mib = cases[i].reserved_mib;
        room.mem_mib.taken = cases[i].mem_taken_mib;
        plan_preempt(&room, &demand, &victims);
        if (chosen(&victims) != cases[i].jobs)
            fail_msg("case %zu chose %#llx", i, (unsigned long long)chosen(&victims));
    }
}

static bool fits_beside_the_rest(const struct victims *all, uint64_t gone,
                                 const struct demand *demand)
{
    AUTO(victims) rest = {0};
    FOR_EACH(victim, all)
        if (!(gone >> victim->job & 1))
            *LIST_ADD(&rest) = *victim;
    struct room room = room_with(4, &rest);
    return !plan_obstacle(&room, demand);
}

TEST(those_chosen_are_enough_and_none_could_be_spared)
{
    uint64_t seed = 7;
    int preemptions = 0;
    for (int round = 0; round < 500; round++) {
        AUTO(victims) victims = {0};
        for (int64_t job = 0; job < 12; job++)
            *LIST_ADD(&victims) = (struct victim){job,
                                                  random_below(&seed, 3),
                                                  random_below(&seed, 9),
                                                  card_bit((size_t)job % 4),
                                                  1 + random_below(&seed, CARD_MIB / 3),
                                                  1};
        struct demand demand = {1 + random_below(&seed, 4), random_below(&seed, 9) * 1000,
                                1 + random_below(&seed, 8), .allowed = 15};
        struct room room = room_with(4, &victims);
        assert_int_equal(plan_preempt(&room, &demand, &victims).obstacle, NO_OBSTACLE);
        uint64_t gone = chosen(&victims);
        preemptions += gone != 0;
        assert_true(fits_beside_the_rest(&victims, gone, &demand));
        for (int job = 0; job < 12; job++)
            assert_true(!(gone >> job & 1) ||
                        !fits_beside_the_rest(&victims, gone & ~(UINT64_C(1) << job), &demand));
    }
    assert_true(preemptions > 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_lowest_priorities_and_then_the_youngest_make_way),
        cmocka_unit_test(those_chosen_are_enough_and_none_could_be_spared),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
