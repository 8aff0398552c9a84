#include "compat/commands/hostlist.h"
#include "unit.h"

TEST(expands_and_folds)
{
    static const char *const examples[][2] = {
        {"lab", "lab"},
        {"n[1-3],login", "n1 n2 n3 login"},
        {"gpu[08-11,7]", "gpu08 gpu09 gpu10 gpu11 gpu7"},
        {"n[9-10],m1,n4", "n9 n10 m1 n4"},
        {"r1n[1-2],r2n[1-2]", "r1n1 r1n2 r2n1 r2n2"},
        {"", ""},
    };
    for (size_t i = 0; i < COUNT(examples); i++) {
        AUTO(strings) hosts = {0};
        AUTO(error) err = {0};
        assert_true(hostlist_expand(examples[i][0], &hosts, &err));
        AUTO_FREE char *names = strings_join(&hosts, " "), *folded = hostlist_fold(&hosts);
        assert_string_equal(names, examples[i][1]);
        assert_string_equal(folded, examples[i][0]);
    }
}

TEST(refuses_bad_and_endless_lists)
{
    static const char *const lists[] = {"n[1", "n]", "n[]", "n[3-1]", "n[a]", "n[0-999][0-99999]"};
    for (size_t i = 0; i < COUNT(lists); i++) {
        AUTO(strings) hosts = {0};
        AUTO(error) err = {0};
        assert_false(hostlist_expand(lists[i], &hosts, &err));
        assert_contains(err.message, lists[i]);
    }
}

TEST(folding_loses_nothing)
{
    uint64_t seed = 1;
    for (int round = 0; round < 2000; round++) {
        AUTO(strings) hosts = {0};
        AUTO(strings) again = {0};
        AUTO(error) err = {0};
        for (int64_t left = random_below(&seed, 12); left >= 0; left--) {
            const char *stem = random_below(&seed, 8) ? "n" : "m";
            int width = (int)random_below(&seed, 3), number = 8 + (int)random_below(&seed, 4);
            strings_take(&hosts, text_format("%s%0*d", stem, width, number));
        }
        AUTO_FREE char *folded = hostlist_fold(&hosts);
        assert_true(hostlist_expand(folded, &again, &err));
        AUTO_FREE char *before = strings_join(&hosts, " "), *after = strings_join(&again, " ");
        assert_string_equal(after, before);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(expands_and_folds),
        cmocka_unit_test(refuses_bad_and_endless_lists),
        cmocka_unit_test(folding_loses_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
