/* Signals while this process has no descriptors left with which to read /proc. */

#include "base/process.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "unit.h"

static struct rlimit usual;

static void end_shortage(int signal)
{
    (void)signal;
    // NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c): it is a bare system call
    setrlimit(RLIMIT_NOFILE, &usual);
}

/* With 0, it lasts until end_shortage(). */
static void begin_shortage(int lasting_us)
{
    getrlimit(RLIMIT_NOFILE, &usual);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, usual.rlim_max});
    signal(SIGALRM, end_shortage);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = lasting_us}, NULL);
}

static struct process start_child(void)
{
    pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        _exit(pause());
    }
    struct process child;
    assert_true(process_read(pid, &child));
    return child;
}

static void assert_dies_of(const struct process *child, int signal)
{
    int status;
    assert_int_equal(waitpid(child->pid, &status, 0), child->pid);
    assert_int_equal(WTERMSIG(status), signal);
}

TEST(a_signal_arrives_after_a_short_shortage)
{
    struct process child = start_child();
    begin_shortage(30000);
    assert_int_equal(signal_descendants(SIGTERM), SIGNAL_SENT);
    assert_dies_of(&child, SIGTERM);

    child = start_child();
    begin_shortage(30000);
    assert_int_equal(processes_signal(&(struct processes){&child, 1}, SIGTERM), SIGNAL_SENT);
    assert_dies_of(&child, SIGTERM);
    assert_int_equal(signal_descendants(SIGTERM), SIGNAL_REACHED_NONE);
}

TEST(a_lasting_shortage_is_not_taken_for_an_absence_of_processes)
{
    struct process child = start_child();
    begin_shortage(0);
    enum signal_result unlisted = signal_descendants(SIGTERM);
    enum signal_result listed = processes_signal(&(struct processes){&child, 1}, SIGTERM);
    end_shortage(0);
    assert_int_equal(unlisted, SIGNAL_INCOMPLETE);
    assert_int_equal(listed, SIGNAL_INCOMPLETE);
    assert_int_equal(signal_descendants(SIGKILL), SIGNAL_SENT);
    assert_dies_of(&child, SIGKILL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_signal_arrives_after_a_short_shortage),
        cmocka_unit_test(a_lasting_shortage_is_not_taken_for_an_absence_of_processes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
