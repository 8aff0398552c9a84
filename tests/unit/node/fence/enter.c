/* The kernel fences, around plain files. A fence cannot be left, so each is entered by a child. */

#include "unit.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../fence/sabotage.h"
#include "base/file.h"
#include "base/process.h"
#include "node/fence/fence.h"

static int make_nodes(void **state)
{
    static const char *const names[] = {"nvidia0",   "nvidia1",    "nvidia10",
                                        "nvidiactl", "nvidia-uvm", "nvidia-modeset"};
    char *directory = *state = text_copy("/tmp/gpulot-fence-XXXXXX");
    if (!mkdtemp(directory) || chdir(directory) < 0)
        return -1;
    AUTO(error) err = {0};
    for (size_t i = 0; i < COUNT(names); i++)
        if (!file_write(names[i], "x", 1, 0600, &err))
            return -1;
    return symlink("nvidia0", "alias");
}

static int remove_nodes(void **state)
{
    remove_tree(*state);
    free(*state);
    return chdir("/");
}

/* Reports what can be read, or why the fence that leaves these minors failed. */
static bool enter_and_report(enum fence_level level, const int *minors, size_t count, FILE *report)
{
    static const char *const names[] = {"alias", "nvidia0", "nvidia1", "nvidia10", "nvidiactl"};
    AUTO_FREE char *directory = getcwd(NULL, 0);
    AUTO(strings) nodes = {0};
    AUTO(error) err = {0};
    fence_other_nodes(directory, minors, count, &nodes);
    setenv("GPULOT_GPUS", "0", true); /* as in every job, which a further fence would be inside */
    fprintf(report, "hides %zu:", nodes.count);
    if (!fence_enter(level, &nodes, &err)) {
        fprintf(report, " %s", err.message);
        return false;
    }
    for (size_t i = 0; i < COUNT(names); i++) {
        AUTO_FREE char *text = file_text(names[i]);
        if (text_equal(text, "x"))
            fprintf(report, " %s", names[i]);
    }
    fputs("; ", report);
    return true;
}

/* Fences a child in with GPUs 1 and 10, again with the same, and then with GPU 1 alone. */
static char *story(enum fence_level level, struct sabotage sabotage)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    pid_t child = fork();
    if (child == 0) {
        FILE *report = fdopen(ends[1], "w");
        const int minors[] = {1, 10};
        if (sabotage.call)
            sabotage_call(sabotage);
        const size_t counts[] = {2, 2, 1};
        for (size_t i = 0; i < COUNT(counts); i++)
            if (!enter_and_report(level, minors, counts[i], report))
                break;
        _exit(fclose(report));
    }
    close(ends[1]);
    AUTO(buffer) report = {0};
    AUTO(error) err = {0};
    assert_true(fd_read_all(ends[0], 4096, &report, &err));
    close(ends[0]);
    assert_int_equal(waitpid(child, NULL, 0), child);
    return buffer_take(&report);
}

static void require(enum fence_level level)
{
    char *const as_root[] = {"unshare", "--mount", "true", NULL};
    char *const rootless[] = {"unshare", "--map-root-user", "--mount", "true", NULL};
    bool works = syscall(LANDLOCK_CREATE_RULESET, NULL, 0, 1) >= 2;
    if (level == FENCE_NAMESPACE) {
        AUTO_FREE char *output = output_of(geteuid() == 0 ? as_root : rootless);
        works = output != NULL;
    }
    if (!works) {
        print_message("this kernel does not allow a %s fence\n", fence_level_name(level));
        skip();
    }
}

static void assert_hides(enum fence_level level)
{
    require(level);
    AUTO_FREE char *report = story(level, (struct sabotage){0});
    assert_string_equal(report, "hides 1: nvidia1 nvidia10 nvidiactl; "
                                "hides 0: nvidia1 nvidia10 nvidiactl; "
                                "hides 1: nvidia1 nvidiactl; ");
    AUTO_FREE char *outside = file_text("nvidia0");
    assert_string_equal(outside, "x");
}

static void assert_fails(enum fence_level level, struct sabotage sabotage, const char *cause)
{
    AUTO_FREE char *report = story(level, sabotage);
    assert_contains(report, "fence does not work here");
    assert_contains(report, cause);
}

TEST(a_namespace_hides_the_other_nodes_and_nests)
{
    assert_hides(FENCE_NAMESPACE);
}

TEST(landlock_hides_the_other_nodes_and_nests)
{
    assert_hides(FENCE_LANDLOCK);
}

TEST(the_environment_level_hides_nothing)
{
    AUTO_FREE char *report = story(FENCE_ENVIRONMENT, (struct sabotage){0});
    assert_contains(report, "hides 2: alias nvidia0 nvidia1 nvidia10 nvidiactl;");
}

TEST(a_kernel_without_a_method_says_so)
{
    assert_fails(FENCE_LANDLOCK, (struct sabotage){LANDLOCK_CREATE_RULESET, ENOSYS},
                 "the kernel offers no Landlock");
    assert_fails(FENCE_NAMESPACE, (struct sabotage){SYS_unshare, EPERM},
                 "namespace: Operation not permitted");
}

TEST(a_namespace_in_which_mounts_are_denied_is_no_fence)
{
    require(FENCE_NAMESPACE);
    assert_fails(FENCE_NAMESPACE, (struct sabotage){SYS_mount, EACCES}, "Permission denied");
    assert_fails(FENCE_NAMESPACE, (struct sabotage){SYS_mount, 0}, "nvidia0 can still be opened");
}

TEST(a_ruleset_without_effect_is_no_fence)
{
    require(FENCE_LANDLOCK);
    assert_fails(FENCE_LANDLOCK, (struct sabotage){LANDLOCK_RESTRICT_SELF, 0},
                 "nvidia0 can still be opened");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_namespace_hides_the_other_nodes_and_nests),
        cmocka_unit_test(landlock_hides_the_other_nodes_and_nests),
        cmocka_unit_test(the_environment_level_hides_nothing),
        cmocka_unit_test(a_kernel_without_a_method_says_so),
        cmocka_unit_test(a_namespace_in_which_mounts_are_denied_is_no_fence),
        cmocka_unit_test(a_ruleset_without_effect_is_no_fence),
    };
    return cmocka_run_group_tests(tests, make_nodes, remove_nodes);
}
