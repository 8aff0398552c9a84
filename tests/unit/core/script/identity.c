#include "core/script/identity.h"

#include "unit.h"

static uint64_t hash_with(const char *variable)
{
    AUTO(job_spec) spec = {0};
    if (variable)
        strings_add(&spec.env, variable);
    return script_work_hash(1, &spec, (struct array_shape){0});
}

TEST(a_script_whose_header_sets_another_variable_is_other_work)
{
    assert_int_equal(hash_with("LR=0.1"), hash_with("LR=0.1"));
    assert_int_not_equal(hash_with("LR=0.1"), hash_with("LR=0.2"));
    assert_int_not_equal(hash_with("LR=0.1"), hash_with(NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_script_whose_header_sets_another_variable_is_other_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
