/* A second process for the experiments that need one. */

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "probe.h"

enum {
    POLL_US = 2000
};

struct helper {
    pid_t pid;
    _Atomic bool ready;
    _Atomic int times_told, times_replied, result;
};

static _Noreturn void serve(struct helper *helper, int (*when_told)(void))
{
    for (helper->ready = true;; pause_us(POLL_US)) {
        if (when_told && helper->times_replied < helper->times_told) {
            helper->result = when_told();
            helper->times_replied++;
        }
    }
}

struct helper *start_helper(void (*prepare)(void), int (*when_told)(void))
{
    struct helper *helper = shared_memory(sizeof *helper);
    pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        prepare();
        serve(helper, when_told);
    }
    helper->pid = pid;
    for (; !helper->ready; pause_us(POLL_US))
        if (pid < 0 || waitpid(pid, NULL, WNOHANG) != 0)
            untried("a second process could not be prepared");
    return helper;
}

pid_t helper_pid(const struct helper *helper)
{
    return helper->pid;
}

void tell_helper(struct helper *helper)
{
    helper->times_told++;
}

bool helper_replies(struct helper *helper, int64_t limit_ms, int *result)
{
    int64_t deadline = monotonic_ms() + limit_ms;
    for (; helper->times_replied < helper->times_told; pause_us(POLL_US))
        if (monotonic_ms() > deadline)
            return false;
    *result = helper->result;
    return true;
}

void kill_and_reap(pid_t pid)
{
    /* Until it is reaped, the pid of a child cannot pass to another process. */
    if (pid > 1 && waitpid(pid, NULL, WNOHANG) == 0 && kill(pid, SIGKILL) == 0)
        waitpid(pid, NULL, 0);
}
