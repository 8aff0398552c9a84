/* Which cards a job gets on a machine where some are nearer to each other than others. */

#include "unit.h"

#include "core/plan/plan.h"

enum {
    CARDS = 8
};

struct board {
    uint8_t distances[CARDS][MOST_CARDS];
    struct room room;
};

/* NVLink joins groups of `linked`, and a NUMA node has four. `place` is where each card sits. */
static void wire(struct board *board, const int *place, int linked)
{
    board->room = (struct room){.card_count = CARDS, .cpus.total = 64};
    for (size_t i = 0; i < CARDS; i++) {
        board->room.cards[i] = (struct card_room){
            .working = true, .usable_mib = 8000, .distances = board->distances[i]};
        for (size_t j = 0; j < CARDS; j++)
            board->distances[i][j] = place[i] / linked == place[j] / linked ? 1
                                     : place[i] / 4 == place[j] / 4         ? 140
                                                                            : 150;
    }
}

static card_set place(struct board *board, int64_t gpus, int64_t mib, card_set allowed)
{
    return plan_place(&board->room, &(struct demand){gpus, mib, 1, 0, allowed}).cards;
}

static const int in_order[CARDS] = {0, 1, 2, 3, 4, 5, 6, 7};

TEST(several_gpus_are_neighbours_whether_whole_or_shared)
{
    struct board board;
    wire(&board, in_order, 2);
    assert_int_equal(place(&board, 1, 0, 0x01), 0x01);
    assert_int_equal(place(&board, 4, 0, 0xff), 0xf0);
    assert_int_equal(place(&board, 2, 1000, 0xff), 0x0c);
}

TEST(a_job_does_not_wait_for_neighbours)
{
    struct board board;
    wire(&board, in_order, 2);
    assert_int_equal(place(&board, 2, 0, 0x81), 0x81);
}

TEST(one_gpu_is_taken_where_it_parts_no_neighbours)
{
    struct board board;
    wire(&board, in_order, 2);
    place(&board, 1, 0, 0x20);
    assert_int_equal(place(&board, 1, 0, 0xff), 0x10);
    assert_int_equal(place(&board, 1, 0, 0xff), 0x40);
}

static int64_t spread_of(const struct board *board, card_set cards)
{
    int64_t sum = 0;
    for (size_t i = 0; i < CARDS; i++)
        for (size_t j = 0; j < i; j++)
            sum += cards & card_bit(i) && cards & card_bit(j) ? board->distances[i][j] : 0;
    return sum;
}

/* Checked against every subset. */
TEST(no_other_cards_are_closer_together)
{
    uint64_t seed = 6;
    for (int round = 0; round < 2000; round++) {
        int places[CARDS] = {0};
        for (int i = 0; i < CARDS; i++) {
            int64_t other = random_below(&seed, i + 1);
            places[i] = places[other];
            places[other] = i;
        }
        struct board board;
        wire(&board, places, 1 << random_below(&seed, 3));
        card_set idle = (card_set)(1 + random_below(&seed, 255));
        int64_t gpus = 1 + random_below(&seed, card_count(idle));
        card_set chosen = place(&board, gpus, 0, idle);
        assert_int_equal(card_count(chosen & idle), gpus);
        for (card_set other = idle; other; other = (other - 1) & idle)
            if (card_count(other) == gpus)
                assert_in_range(spread_of(&board, chosen), 0, spread_of(&board, other));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(several_gpus_are_neighbours_whether_whole_or_shared),
        cmocka_unit_test(a_job_does_not_wait_for_neighbours),
        cmocka_unit_test(one_gpu_is_taken_where_it_parts_no_neighbours),
        cmocka_unit_test(no_other_cards_are_closer_together),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
