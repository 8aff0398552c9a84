/* Threads that sleep in the driver are in tests/cli/node/idle.bats. */
#include "unit.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "nvidia/blocked_threads.h"

enum {
    MINUTE_MS = 60000
};

static struct process start_child(bool spins)
{
    struct process child = {.pid = fork()};
    if (child.pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        for (volatile bool goes_on = true; goes_on;)
            if (!spins)
                pause();
    }
    while (process_read(child.pid, &child) && !spins && child.state != 'S')
        pause_us(1000);
    return child;
}

static void end_child(const struct process *child, struct thread_watch *watch)
{
    assert_true(process_signal(child, SIGKILL));
    waitpid(child->pid, NULL, 0);
    assert_int_equal(thread_watch_find_blocked(watch, INT64_MAX), 0);
    thread_watch_free(watch);
}

TEST(a_thread_that_spins_is_reported_after_a_minute)
{
    AUTO(error) err = {0};
    struct thread_watch watch;
    struct process child = start_child(true);
    assert_true(thread_watch_begin(&watch, &child, &err));
    assert_int_equal(thread_watch_find_blocked(&watch, 0), 0);
    assert_int_equal(thread_watch_find_blocked(&watch, MINUTE_MS - 1), 0);
    /* Its first page faults may come late, and each starts the minute again. */
    pid_t found = 0;
    for (int64_t minutes = 1; !found && minutes < 1000; minutes++)
        found = thread_watch_find_blocked(&watch, minutes * MINUTE_MS);
    assert_int_equal(found, child.pid);
    end_child(&child, &watch);
}

TEST(a_thread_that_sleeps_elsewhere_is_not)
{
    AUTO(error) err = {0};
    struct thread_watch watch;
    struct process child = start_child(false);
    assert_true(thread_watch_begin(&watch, &child, &err));
    for (int64_t minutes = 0; minutes < 3; minutes++)
        assert_int_equal(thread_watch_find_blocked(&watch, minutes * MINUTE_MS), 0);
    end_child(&child, &watch);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_thread_that_spins_is_reported_after_a_minute),
        cmocka_unit_test(a_thread_that_sleeps_elsewhere_is_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
