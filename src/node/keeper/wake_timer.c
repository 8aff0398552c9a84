/* These are raw system calls because glibc 2.17 has the timer functions in librt. */

#include "node/keeper/wake_timer.h"

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"

enum {
    SLACK_MS = 200 /* so that a keeper that is running sets its next deadline first */
};

bool wake_timer_open(struct wake_timer *timer, struct error *err)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT};
    timer->due_ms = INT64_MAX;
    timer->is_open = syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer->id) == 0;
    return timer->is_open || error_system(err, "cannot make a timer for the job's time limit");
}

void wake_timer_set(struct wake_timer *timer, int64_t due_ms)
{
    if (!timer->is_open || due_ms == timer->due_ms)
        return;
    timer->due_ms = due_ms;
    int64_t ms = due_ms == INT64_MAX ? 0 : larger(due_ms - monotonic_ms(), 0) + SLACK_MS;
    struct itimerspec times = {.it_interval = {1}, .it_value = {ms / 1000, ms % 1000 * 1000000}};
    syscall(SYS_timer_settime, timer->id, 0, &times, NULL);
}

void wake_timer_close(struct wake_timer *timer)
{
    if (timer->is_open)
        syscall(SYS_timer_delete, timer->id);
    timer->is_open = false;
}
