#include "core/plan/size.h"
#include "unit.h"

TEST(ample_room_is_half_a_card_or_a_fair_part_that_is_free)
{
    static const struct {
        int64_t gpus, taken_of_small, taken_of_large, mib;
    } cases[] = {
        {1, 0, 0, 12000},       {1, 0, 24000, 4000}, {1, 6000, 24000, 2000},
        {1, 7500, 22000, 3000}, {2, 0, 0, 4000},     {2, 8000, 0, 1000},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct room room = {{{true, .usable_mib = 8000, .taken_mib = cases[i].taken_of_small},
                             {true, .usable_mib = 24000, .taken_mib = cases[i].taken_of_large}},
                            2};
        assert_int_equal(plan_ample_mib(&room, &(struct demand){cases[i].gpus, .allowed = 3}),
                         cases[i].mib);
    }
}

TEST(the_largest_lot_leaves_out_only_the_foreign_memory_that_stays)
{
    static const struct {
        int64_t foreign, display, mib;
    } cases[] = {
        {0, 0, 8000}, {300, 0, 7700}, {3000, 0, 8000}, {1200, 1000, 6800}, {4000, 1000, 7000}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct room room = {{{true, .usable_mib = 8000, .foreign_mib = cases[i].foreign,
                              .display_mib = cases[i].display},
                             {true, .usable_mib = 24000}},
                            2};
        assert_int_equal(plan_largest_mib(&room, &(struct demand){1, .allowed = 1}), cases[i].mib);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ample_room_is_half_a_card_or_a_fair_part_that_is_free),
        cmocka_unit_test(the_largest_lot_leaves_out_only_the_foreign_memory_that_stays),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
