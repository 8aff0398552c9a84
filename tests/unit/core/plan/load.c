/* Saturated cards, and --max-per-gpu. */

#include "unit.h"

#include "core/plan/explain.h"
#include "core/plan/replay.h"

static struct room room_of(size_t cards)
{
    struct room room = {.card_count = cards, .cpus.total = 1000};
    for (size_t i = 0; i < cards; i++)
        room.cards[i] = (struct card_room){.working = true, .usable_mib = 80000};
    return room;
}

static struct demand share(int64_t max_per_gpu)
{
    return (struct demand){1, 1000, 1, 0, ~(card_set)0, .max_per_gpu = max_per_gpu};
}

static struct placement place(struct room *room, int64_t max_per_gpu)
{
    struct demand demand = share(max_per_gpu);
    return plan_place(room, &demand);
}

TEST(a_saturated_card_is_passed_over_only_for_one_with_room)
{
    static const struct {
        struct {
            int64_t claims, busy_percent, foreign_mib;
        } cards[2];
        bool pack;
        card_set expected;
    } cases[] = {
        {{{1, 100}, {5, 40}}, false, 2},
        {{{1, 89}, {5, 40}}, false, 1},
        {{{0, 100, 300}, {5, 40}}, false, 2},   /* a stranger keeps it busy */
        {{{0, 100}, {5, 40}}, false, 1},        /* its last job has just ended */
        {{{1, 100}, {5, 40, 79500}}, false, 1}, /* the quiet one has no room */
        {{{5, 100}, {1, 100}}, false, 2},       /* both are saturated, and it still starts */
        {{{5, 100}, {1, 40}}, true, 2},
        {{{5, 100}, {0, 0}}, true, 1}, /* a whole-GPU job is waiting for the idle one */
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct room room = room_of(2);
        room.pack = cases[i].pack;
        for (size_t card = 0; card < 2; card++) {
            room.cards[card].claims = cases[i].cards[card].claims;
            room.cards[card].busy_percent = cases[i].cards[card].busy_percent;
            room.cards[card].foreign_mib = cases[i].cards[card].foreign_mib;
        }
        if (place(&room, 0).cards != cases[i].expected)
            fail_msg("case %zu", i);
    }
}

TEST(a_batch_does_not_all_go_to_the_card_that_was_quiet)
{
    struct room room = room_of(2);
    room.cards[0].claims = 1;
    room.cards[0].busy_percent = 100;
    for (int i = 0; i < 4; i++)
        assert_int_equal(place(&room, 0).cards, 2);
    for (int i = 4; i < 39; i++)
        assert_int_equal(place(&room, 0).obstacle, NO_OBSTACLE);
    assert_int_equal(room.cards[0].claims, 20);
    assert_int_equal(room.cards[1].claims, 20);
}

TEST(the_limit_is_named_only_where_it_is_what_stands_in_the_way)
{
    struct room room = room_of(2);
    struct demand demand = share(2);
    struct forecast forecast;
    forecast_begin(&forecast, &room);
    forecast_add(&forecast, &demand, 10, 0);
    AUTO_FREE char *text = forecast_describe(&forecast);
    assert_string_equal(text, "4 at once, limited by --max-per-gpu 2");
    assert_int_equal(place(&forecast.room, 2).obstacle, GPUS_AT_LIMIT);
    forecast.room.cards[0].taken_mib = forecast.room.cards[1].taken_mib = 79500;
    assert_int_equal(place(&forecast.room, 2).obstacle, GPUS_BUSY);
}

TEST(a_job_that_waits_for_a_card_to_empty_reserves_the_one_with_fewest_jobs)
{
    struct room room = room_of(2);
    room.cards[0].claims = 9;
    room.cards[1].claims = 3;
    room.cards[1].taken_mib = 50000;
    assert_int_equal(place(&room, 2).obstacle, GPUS_AT_LIMIT);
    assert_int_equal(place(&room, 0).cards, 1);
}

TEST(later_jobs_without_a_limit_do_not_starve_one_that_has_one)
{
    enum {
        BEFORE = 4,
        JOBS = 200
    };
    AUTO(timeline) timeline = {0};
    AUTO(replay) replay = {.offers_left = 100000};
    struct room room = room_of(1);
    room.timeline = &timeline;
    LIST_ADD(&replay.lanes)->demand = share(0);
    LIST_ADD(&replay.lanes)->demand = share(2);
    for (int64_t i = 0; i < JOBS; i++)
        *LIST_ADD(&replay.jobs) =
            (struct replay_job){i, .lane = i == BEFORE, .runs_ms = 10000, .arrives_ms = i * 1000};
    replay_run(&replay, &room);
    assert_int_equal(replay.jobs.items[BEFORE].starts_ms, 12000); /* as the third one ends */
    assert_int_equal(replay.jobs.items[JOBS - 1].starts_ms, (JOBS - 1) * 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_saturated_card_is_passed_over_only_for_one_with_room),
        cmocka_unit_test(a_batch_does_not_all_go_to_the_card_that_was_quiet),
        cmocka_unit_test(the_limit_is_named_only_where_it_is_what_stands_in_the_way),
        cmocka_unit_test(a_job_that_waits_for_a_card_to_empty_reserves_the_one_with_fewest_jobs),
        cmocka_unit_test(later_jobs_without_a_limit_do_not_starve_one_that_has_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
