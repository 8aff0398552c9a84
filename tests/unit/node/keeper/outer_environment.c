#include "node/keeper/outer_environment.h"

#include "unit.h"

TEST(the_environment_outside_a_job_comes_back_with_the_jobs_own_changes)
{
    AUTO(strings) outside = {0};
    AUTO(strings) env = {0};
    strings_add_all(&outside, (char *[]){"CUDA_VISIBLE_DEVICES=2,3", "PATH=/bin", NULL});
    strings_add_all(&env, outside.items);
    env_set(&env, "CUDA_VISIBLE_DEVICES", "0");
    env_set(&env, "SLURM_JOB_ID", "5");
    env_prepend(&env, "PATH", "/gpulot");
    outer_env_note(&outside, &env);
    env_prepend(&env, "PATH", "/venv");
    outer_env_restore(&env);
    assert_int_equal(env.count, 2);
    assert_string_equal(env_get(&env, "CUDA_VISIBLE_DEVICES"), "2,3");
    assert_string_equal(env_get(&env, "PATH"), "/venv:/bin");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_environment_outside_a_job_comes_back_with_the_jobs_own_changes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
