#include "node/machine/culprits.h"
#include "unit.h"

/* The pids that are named, as the digits of a number. */
static int64_t named_for(int64_t shortfall_mib, int64_t unseen_mib)
{
    struct suspect all[] = {
        {{CULPRIT_PROCESS, .pid = 1, .used_mib = 4000}},
        {{CULPRIT_PROCESS, .pid = 2, .used_mib = 30}, .started_after_job = true},
        {{CULPRIT_PROCESS, .pid = 3, .used_mib = 1000}, .started_after_job = true},
        {{CULPRIT_JOB, .pid = 4, .used_mib = 2500, .lot_mib = 2000}},
        {{CULPRIT_SLURM_JOB, .pid = 5, .used_mib = 1900, .lot_mib = 2000}},
        {{CULPRIT_PROCESS, .pid = 6, .used_mib = 300}},
    };
    struct card_full full = {0};
    culprits_choose(&(struct suspects){all, COUNT(all)}, shortfall_mib, unseen_mib, &full);
    int64_t digits = 0;
    for (size_t i = 0; i < MOST_CULPRITS && full.culprits[i].kind; i++)
        digits = digits * 10 + full.culprits[i].pid;
    return digits;
}

TEST(as_few_are_named_as_account_for_the_shortfall)
{
    assert_int_equal(named_for(500, 0), 4);
    assert_int_equal(named_for(501, 0), 43);
    assert_int_equal(named_for(1501, 0), 431);
    assert_int_equal(named_for(5800, 0), 431);
}

TEST(nobody_is_named_if_all_together_do_not_account_for_it)
{
    assert_int_equal(named_for(5801, 0), 0);
}

TEST(memory_of_an_unseen_owner_clears_all_processes_but_a_larger_newcomer)
{
    assert_int_equal(named_for(400, 3000), 4);
    assert_int_equal(named_for(800, 900), 43);
    assert_int_equal(named_for(800, 3000), 0);
    assert_int_equal(named_for(2000, 900), 431);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(as_few_are_named_as_account_for_the_shortfall),
        cmocka_unit_test(nobody_is_named_if_all_together_do_not_account_for_it),
        cmocka_unit_test(memory_of_an_unseen_owner_clears_all_processes_but_a_larger_newcomer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
