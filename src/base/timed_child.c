#include "base/timed_child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/signals.h"

enum {
    MOST_OUTPUT_BYTES = 1 << 16,
    GRACE_MS = 1000,
    POLL_MS = 5,
    FIRST_PAUSE_US = 50,
};

static _Noreturn void run_work(int (*work)(void *context), void *context, int output)
{
    signals_reset();
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    fd_close_from(STDERR_FILENO + 1);
    int status = work(context);
    fflush(stdout);
    _exit(status);
}

/* Waits up to `wait_ms` for output and adds all that there is. Closes `*fd` at its end. */
static void read_some(int *fd, struct buffer *output, int wait_ms)
{
    char bytes[4096];
    for (; *fd >= 0 && poll(&(struct pollfd){*fd, POLLIN}, 1, wait_ms) > 0; wait_ms = 0) {
        ssize_t size = output->size < MOST_OUTPUT_BYTES ? read(*fd, bytes, sizeof bytes) : 0;
        if (size <= 0) {
            fd_close(fd);
            return;
        }
        buffer_add(output, bytes, (size_t)size);
    }
}

static int await_child(pid_t pid, int *fd, struct buffer *output, int64_t timeout_ms)
{
    int status;
    int64_t pause = FIRST_PAUSE_US;
    for (int64_t deadline = monotonic_ms() + timeout_ms; monotonic_ms() < deadline;) {
        read_some(fd, output, POLL_MS);
        if (waitpid(pid, &status, WNOHANG) == pid) {
            read_some(fd, output, 0);
            return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
        }
        if (*fd < 0) /* it has closed its output, so it is probably about to exit */
            pause_us(pause = smaller(2 * pause, POLL_MS * INT64_C(1000)));
    }
    return CHILD_TIMED_OUT;
}

struct timed_child timed_child_run(int (*work)(void *context), void *context, int64_t timeout_ms)
{
    int ends[2] = {-1, -1};
    fflush(stdout);
    /* Only if it is ignored, since setting the default action discards a pending SIGCHLD. */
    struct sigaction action;
    if (sigaction(SIGCHLD, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
        signal(SIGCHLD, SIG_DFL);
    pid_t pid = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (pid == 0)
        run_work(work, context, ends[1]);
    AUTO_CLOSE int from_child = ends[0];
    fd_close(&ends[1]);
    if (pid < 0)
        return (struct timed_child){EXIT_FAILURE,
                                    text_format("cannot start a process: %s", strerror(errno))};
    AUTO(buffer) output = {0};
    int status = await_child(pid, &from_child, &output, timeout_ms);
    /* Until the child is reaped, its number cannot name another process group. */
    if (status == CHILD_TIMED_OUT && pid > 1 && kill(-pid, SIGTERM) == 0 &&
        await_child(pid, &from_child, &output, GRACE_MS) == CHILD_TIMED_OUT)
        kill(-pid, SIGKILL);
    return (struct timed_child){status, text_trimmed(or_empty(output.data))};
}

int timed_child_exec(void *context)
{
    char **argv = context;
    execvp(argv[0], argv);
    printf("cannot run %s: %s", argv[0], strerror(errno));
    return 127;
}

void timed_child_free(struct timed_child *child)
{
    text_replace(&child->output, NULL);
}
