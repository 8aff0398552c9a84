#include "base/timed_child.h"

#include <signal.h>
#include <sys/wait.h>

#include "unit.h"

static struct timed_child run_shell(char *script, int64_t timeout_ms)
{
    return timed_child_run(timed_child_exec, (char *[]){"sh", "-c", script, NULL}, timeout_ms);
}

TEST(the_status_and_both_streams_come_back)
{
    AUTO(timed_child) exited = run_shell("cat; echo out; echo err >&2; exit 3", 60000);
    assert_int_equal(exited.status, 3);
    assert_string_equal(exited.output, "out\nerr");
    AUTO(timed_child) killed = run_shell("kill -KILL $$", 60000);
    assert_int_equal(killed.status, 128 + SIGKILL);
}

TEST(a_child_that_runs_too_long_is_ended_even_if_it_has_closed_its_output)
{
    AUTO(timed_child) child = run_shell("exec sleep 600 >&- 2>&-", 50);
    assert_int_equal(child.status, CHILD_TIMED_OUT);
    while (wait(NULL) > 0)
        continue;
}

TEST(the_status_comes_back_even_if_sigchld_was_ignored)
{
    signal(SIGCHLD, SIG_IGN);
    AUTO(timed_child) child = run_shell("exit 4", 60000);
    assert_int_equal(child.status, 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_status_and_both_streams_come_back),
        cmocka_unit_test(a_child_that_runs_too_long_is_ended_even_if_it_has_closed_its_output),
        cmocka_unit_test(the_status_comes_back_even_if_sigchld_was_ignored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
