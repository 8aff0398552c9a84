#include "base/env.h"
#include "core/script/script.h"
#include "reading.h"

static const struct job_identity task = {
    .id = 15,
    .array_id = 12,
    .array_index = 23,
    .array_count = 4,
    .attempt = 2,
    .name = "fit",
    .user = "user",
    .host = "lab",
    .submit_directory = "/data",
};

static struct strings environment_of(const char *options, const char *submitted)
{
    AUTO(reading) reading = read_options(options);
    assert_null(reading.err.message);
    request_complete(&reading.spec.request, 0);
    struct strings env = {0};
    strings_split(&env, submitted, " ");
    sbatch_environment(&reading.spec, &task, &env);
    return env;
}

TEST(expands_file_name_patterns)
{
    static const char *const examples[][2] = {
        {"%x-%j.out", "fit-15.out"},
        {"%A_%a", "12_23"},
        {"%4a.%1j", "0023.15"},
        {"%u@%N", "user@lab"},
        {"100%%", "100%"},
        {"%n%t.%s", "00.batch"},
        {"a\\%j", "a%j"},
        {"%J.%b.%r", "15.3.1"},
        {"%99j", "0000000015"},
    };
    for (size_t i = 0; i < COUNT(examples); i++) {
        AUTO_FREE char *name = sbatch_file_name(examples[i][0], &task);
        assert_string_equal(name, examples[i][1]);
    }
    AUTO_FREE char *name = sbatch_step_file_name("%J-%s-%2t", &task, 4, 7);
    assert_string_equal(name, "15.4-4-07");
}

TEST(describes_the_job)
{
    AUTO(strings) env = environment_of("--ntasks-per-node=2 -c 3", "");
    static const char *const expected[] = {
        "SLURM_JOB_ID=15",       "SLURM_ARRAY_JOB_ID=12",   "SLURM_ARRAY_TASK_ID=23",
        "SLURM_NTASKS=2",        "SLURM_NTASKS_PER_NODE=2", "SLURM_CPUS_PER_TASK=3",
        "SLURM_CPUS_ON_NODE=6",  "SLURM_JOB_NODELIST=lab",  "SLURM_SUBMIT_DIR=/data",
        "SLURM_RESTART_COUNT=1",
    };
    for (size_t i = 0; i < COUNT(expected); i++)
        if (!strings_contain(&env, expected[i]))
            fail_msg("no %s", expected[i]);
}

/* With SLURM_NTASKS set, PyTorch Lightning would wait for srun to start its other processes. */
TEST(a_job_does_not_inherit_the_tasks_of_the_one_that_submitted_it)
{
    AUTO(strings) env = environment_of("-c 2", "SLURM_NTASKS=8 SLURM_STEP_ID=3 SLURM_CONF=/c");
    assert_null(env_get(&env, "SLURM_NTASKS"));
    assert_null(env_get(&env, "SLURM_STEP_ID"));
    assert_string_equal(env_get(&env, "SLURM_CONF"), "/c");
}

TEST(export_chooses_variables_and_leaves_module_working)
{
    const char *submitted = "A=1 B=2 PATH=/bin BASH_FUNC_module%%=(){} MODULEPATH=/m";
    AUTO(strings) some = environment_of("--export=A,C=3", submitted);
    assert_string_equal(env_get(&some, "A"), "1");
    assert_null(env_get(&some, "B"));
    assert_string_equal(env_get(&some, "C"), "3");

    AUTO(strings) none = environment_of("--export=NONE", submitted);
    assert_null(env_get(&none, "A"));
    assert_non_null(env_get(&none, "BASH_FUNC_module%%"));
    assert_non_null(env_get(&none, "MODULEPATH"));

    AUTO(strings) all = environment_of("--export=ALL,B=5", submitted);
    assert_string_equal(env_get(&all, "A"), "1");
    assert_string_equal(env_get(&all, "B"), "5");
}

TEST(an_interpreter_gets_one_argument_as_from_the_kernel)
{
    static const char *const examples[][2] = {
        {"#!/bin/sh\ntrue", "/bin/sh"},
        {"#! /bin/bash -l \n", "/bin/bash|-l"},
        {"#!/usr/bin/env\t-S python3 -u", "/usr/bin/env|-S python3 -u"},
    };
    for (size_t i = 0; i < COUNT(examples); i++) {
        AUTO(buffer) script = {0};
        AUTO(strings) argv = {0};
        buffer_add_text(&script, examples[i][0]);
        sbatch_interpreter(&script, &argv);
        AUTO_FREE char *words = strings_join(&argv, "|");
        assert_string_equal(words, examples[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(expands_file_name_patterns),
        cmocka_unit_test(describes_the_job),
        cmocka_unit_test(a_job_does_not_inherit_the_tasks_of_the_one_that_submitted_it),
        cmocka_unit_test(export_chooses_variables_and_leaves_module_working),
        cmocka_unit_test(an_interpreter_gets_one_argument_as_from_the_kernel),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
