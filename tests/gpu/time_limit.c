#include "time_limit.h"

#include <signal.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/process.h"

enum {
    POLL_US = 5000,
    KILL_LIMIT_MS = 3000,
};

bool wait_within(pid_t child, int64_t limit_ms, int *status)
{
    for (int64_t deadline = monotonic_ms() + limit_ms; monotonic_ms() < deadline;) {
        pid_t ended = waitpid(-1, status, WNOHANG);
        if (ended == child)
            return true;
        if (ended <= 0)
            pause_us(POLL_US);
    }
    return false;
}

bool kill_descendants(void)
{
    for (int64_t deadline = monotonic_ms() + KILL_LIMIT_MS; monotonic_ms() < deadline;) {
        pid_t ended = waitpid(-1, NULL, WNOHANG);
        if (ended < 0)
            return true;
        /* An incomplete attempt has waited already. */
        if (ended == 0 && signal_descendants(SIGKILL) != SIGNAL_INCOMPLETE)
            pause_us(POLL_US);
    }
    return false;
}
