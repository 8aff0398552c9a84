#include "core/job/sizing.h"
#include "core/job/kind.h"
#include "unit.h"

static int64_t kind_of_script(const char *text, const char *directory, int64_t owner)
{
    AUTO(job_spec) spec = {0};
    buffer_add_text(&spec.script, text);
    return kind_of(&spec, directory, owner);
}

static int64_t kind_of_command(char *const *argv)
{
    AUTO(job_spec) spec = {0};
    strings_add_all(&spec.argv, argv);
    return kind_of(&spec, "/work", 0);
}

TEST(a_kind_is_the_programs_that_a_script_runs)
{
    static const struct {
        const char *one, *other;
        bool same;
    } cases[] = {
        {"python train.py --lr 0.1 vit", "python train.py --lr 1e-3 resnet --amp", true},
        {"#SBATCH -J a\n./run", "#SBATCH -J b\n# why\n./run # so", true},
        {"M=vit\nS='a b' ./run $M", "M=bert\nS='c d' ./run $M", true},
        {"A=(--model vit)\nB=$(basename a)", "A=(--model bert)\nB=$(basename b)", true},
        {"./run \\\n  vit\n", "./run\\\r\n  bert\r\n", true},
        {"./run &> a.log", "./run &> b.log", true},
        {"echo 'a; b'", "echo \"c; d\"", true},
        {"python runs/a/job_17.py", "python3.11 runs/b/job_4096.py", true},
        {"python train.py configs/a.py", "python train.py configs/b.py", true},
        {"./run a\n./run b\n./run c", "./run d", true},
        {"python train.py", "python eval.py", false},
        {"python -m train", "python -m eval", false},
        {"srun python train.py", "srun python eval.py", false},
        {"cd a && ./train", "cd a && ./eval", false},
        {"./prepare", "./prepare; ./train", false},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        if ((kind_of_script(cases[i].one, "/work", 0) ==
             kind_of_script(cases[i].other, "/work", 0)) != cases[i].same)
            fail_msg("'%s' and '%s'", cases[i].one, cases[i].other);
}

TEST(a_kind_belongs_to_one_user_and_one_project)
{
    int64_t kind = kind_of_script("./run", "/work/a/seed1", 0);
    assert_int_equal(kind, kind_of_script("./run", "/work/a/seed22", 0));
    assert_int_not_equal(kind, kind_of_script("./run", "/work/b/seed1", 0));
    assert_int_not_equal(kind, kind_of_script("./run", "/work/a/seed1", 1000));
}

TEST(the_line_of_a_shell_is_read_as_a_script)
{
    int64_t kind = kind_of_command((char *[]){"/bin/sh", "-c", "./train --model vit", NULL});
    assert_int_equal(kind, kind_of_command((char *[]){"/bin/sh", "-c", "./train bert", NULL}));
    assert_int_not_equal(kind, kind_of_command((char *[]){"/bin/sh", "-c", "./eval", NULL}));
    assert_int_equal(kind_of_command((char *[]){"./train", "a b", NULL}),
                     kind_of_command((char *[]){"./train", "c; d", NULL}));
}

TEST(any_bytes_have_a_kind)
{
    static const char alphabet[] = "a1. \t\r\n\\'\"()=;&|>#-m/\xff";
    uint64_t seed = 1;
    for (int round = 0; round < 5000; round++) {
        char text[24] = {0};
        for (int64_t i = random_below(&seed, sizeof text); i--;)
            text[i] = alphabet[random_below(&seed, sizeof alphabet - 1)];
        assert_int_not_equal(kind_of_script(text, "/work", 0), 0);
    }
}

TEST(a_batch_of_ever_new_programs_comes_to_one_kind)
{
    struct kinds kinds = {0};
    for (int64_t kind = 1; kind <= MOST_KINDS_A_BATCH; kind++)
        assert_int_equal(kind_in_batch(&kinds, kind, "/work", 0), kind);
    assert_int_equal(kind_in_batch(&kinds, 100, "/work", 0),
                     kind_in_batch(&kinds, 101, "/work", 0));
    assert_int_equal(kind_in_batch(&kinds, 3, "/work", 0), 3);
}

TEST(a_first_lot_holds_jobs_that_are_alike_and_leaves_the_rest_to_grow)
{
    struct {
        int64_t peaks[8];
        size_t count;
        int64_t mib;
    } cases[] = {
        {{1000}, 1, 1056},
        {{0}, 1, LEAST_AUTO_MIB},
        {{2100, 2000, 2050, 2200}, 4, 2240},
        {{1000, 1000, 7900, 1000}, 4, 1056},
        {{3000, 3000, 200, 3000}, 4, 3040},
        {{6000, 500, 5000, 1300, 4400, 2000, 3600, 2900}, 8, 2048},
    };
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_int_equal(size_from_peaks(cases[i].peaks, cases[i].count), cases[i].mib);
}

TEST(a_job_that_has_taken_long_is_given_long)
{
    assert_false(peak_has_settled(100, 1900));
    assert_true(peak_has_settled(100, 2000));
    assert_false(peak_has_settled(60000, 20000));
    assert_true(peak_has_settled(60000, 30000));
    assert_false(wait_outweighs_rerun(0, 9000));
    assert_true(wait_outweighs_rerun(0, 10000));
    assert_false(wait_outweighs_rerun(3600000, 60000));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_kind_is_the_programs_that_a_script_runs),
        cmocka_unit_test(a_kind_belongs_to_one_user_and_one_project),
        cmocka_unit_test(the_line_of_a_shell_is_read_as_a_script),
        cmocka_unit_test(any_bytes_have_a_kind),
        cmocka_unit_test(a_batch_of_ever_new_programs_comes_to_one_kind),
        cmocka_unit_test(a_first_lot_holds_jobs_that_are_alike_and_leaves_the_rest_to_grow),
        cmocka_unit_test(a_job_that_has_taken_long_is_given_long),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
