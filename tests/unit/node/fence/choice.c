/* Which level a job gets, and what it is told after a failure. */

#include "unit.h"

#include "node/fence/fence.h"

#define ROOTLESS "landlock namespace environment"
#define AS_ROOT "namespace landlock environment"

static void assert_order(struct fence_order order, const char *expected)
{
    AUTO(strings) names = {0};
    for (size_t i = 0; i < order.count; i++)
        strings_add(&names, fence_level_name(order.items[i]));
    AUTO_FREE char *joined = strings_join(&names, " ");
    assert_string_equal(joined, expected);
}

TEST(a_level_that_would_break_a_named_program_is_left_out)
{
    static const char *const cases[][3] = {
        {"python train.py", ROOTLESS, AS_ROOT},
        {"", ROOTLESS, AS_ROOT},
        {"apptainer exec --nv a.sif train", "namespace environment", "namespace environment"},
        {"x=$(/usr/bin/bwrap true)", "namespace environment", "namespace environment"},
        {"module load singularity/3.8", ROOTLESS, AS_ROOT},
        {"true\r\nsudo\r\n", "environment", AS_ROOT},
        {"podman run image", ROOTLESS, AS_ROOT},
        {"train && scp model host:", "landlock environment", AS_ROOT},
        {"singularity run a.sif; ssh host", "environment", "namespace environment"},
        {"# needs no sudo\ntrain # nor ssh", ROOTLESS, AS_ROOT},
        {"echo $#; sudo true", "environment", AS_ROOT},
        {"python sudoku.py --no-sudo sudo.txt ~/apptainer/data ~/.ssh", ROOTLESS, AS_ROOT},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO(strings) argv = {0};
        AUTO(buffer) script = {0};
        strings_add_all(&argv, (char *[]){"sh", "-c", (char *)cases[i][0], NULL});
        buffer_add_text(&script, cases[i][0]);
        for (int root = 0; root <= 1; root++) {
            assert_order(fence_order(NULL, root, &argv, &(struct buffer){0}), cases[i][1 + root]);
            assert_order(fence_order(NULL, root, &(struct strings){0}, &script),
                         cases[i][1 + root]);
        }
    }
}

TEST(a_level_that_is_insisted_on_is_the_only_one)
{
    AUTO(strings) argv = {0};
    strings_add(&argv, "sudo");
    enum fence_level level = FENCE_LANDLOCK;
    assert_order(fence_order(&level, false, &argv, &(struct buffer){0}), "landlock");
}

TEST(the_order_says_what_it_spares_and_what_escapes)
{
    AUTO(buffer) script = {0};
    buffer_add_text(&script, "apptainer run docker://image");
    struct fence_order order = fence_order(NULL, false, &(struct strings){0}, &script);
    assert_string_equal(order.skipped_for[0], "apptainer");
    assert_null(order.skipped_for[1]);
    assert_null(order.escaping_program);
    buffer_add_text(&script, "; docker run image");
    assert_null(fence_order(NULL, true, &(struct strings){0}, &script).escaping_program);
    buffer_add_text(&script, "; sudo docker run image");
    order = fence_order(NULL, true, &(struct strings){0}, &script);
    assert_null(order.skipped_for[0]);
    assert_string_equal(order.skipped_for[1], "apptainer");
    assert_string_equal(order.escaping_program, "docker");
}

TEST(any_bytes_leave_the_environment_as_the_last_resort)
{
    static const char *const pieces[] = {"#", " ", "\n", "/", "ssh", "sudo", "bwrap", "\xff", ""};
    uint64_t seed = 1;
    for (int round = 0; round < 2000; round++) {
        AUTO(buffer) script = {0};
        for (int64_t left = random_below(&seed, 12); left > 0; left--) {
            const char *piece = pieces[random_below(&seed, COUNT(pieces))];
            buffer_add(&script, piece, *piece ? strlen(piece) : 1);
        }
        struct fence_order order = fence_order(NULL, round % 2, &(struct strings){0}, &script);
        assert_in_range(order.count, 1, FENCE_LEVEL_COUNT);
        assert_int_equal(order.items[order.count - 1], FENCE_ENVIRONMENT);
    }
}

TEST(levels_are_read_in_any_case)
{
    AUTO(error) err = {0};
    enum fence_level level;
    assert_true(fence_level_parse(" LandLock\r", &level, &err));
    assert_int_equal(level, FENCE_LANDLOCK);
    assert_false(fence_level_parse("none", &level, &err));
    assert_contains(err.message, "'none' is not a fence; choose namespace, landlock or");
}

TEST(a_remedy_is_named_only_for_what_the_level_breaks)
{
    static const char sudo[] = "sudo: The \"no new privileges\" flag is set",
                      mount[] = "bwrap: Failed to make / slave: Operation not permitted",
                      ssh[] = "Bad owner or permissions on /etc/ssh/ssh_config.d/a.conf",
                      video[] = "[h264_nvenc] OpenEncodeSessionEx failed: unsupported device (2)";
    static const struct {
        enum fence_level level;
        bool root;
        const char *log;
        const char *remedy;
    } cases[] = {
        {FENCE_LANDLOCK, false, sudo, "try --fence environment"},
        {FENCE_LANDLOCK, false, mount, "try --fence namespace"},
        {FENCE_LANDLOCK, true, mount, "try --fence namespace"},
        {FENCE_LANDLOCK, false, ssh, NULL},
        {FENCE_LANDLOCK, false, "mount: done\nkill: Operation not permitted", NULL},
        {FENCE_LANDLOCK, false, "", NULL},
        {FENCE_NAMESPACE, false, ssh, "try --fence landlock"},
        {FENCE_NAMESPACE, false, "sudo: /etc/sudo.conf is owned by uid 65534, should be 0",
         "try --fence environment"},
        {FENCE_NAMESPACE, false, mount, NULL},
        {FENCE_NAMESPACE, true, ssh, NULL},
        {FENCE_NAMESPACE, true, video, "try --fence environment"},
        {FENCE_ENVIRONMENT, false, sudo, NULL},
        {FENCE_ENVIRONMENT, false, video, NULL},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO(buffer) log = {0};
        buffer_add(&log, "binary\0output\n", 14);
        buffer_add_text(&log, cases[i].log);
        const char *remedy = fence_advice(cases[i].level, cases[i].root, &log);
        if (cases[i].remedy)
            assert_contains(remedy, cases[i].remedy);
        else
            assert_null(remedy);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_level_that_would_break_a_named_program_is_left_out),
        cmocka_unit_test(a_level_that_is_insisted_on_is_the_only_one),
        cmocka_unit_test(the_order_says_what_it_spares_and_what_escapes),
        cmocka_unit_test(any_bytes_leave_the_environment_as_the_last_resort),
        cmocka_unit_test(levels_are_read_in_any_case),
        cmocka_unit_test(a_remedy_is_named_only_for_what_the_level_breaks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
