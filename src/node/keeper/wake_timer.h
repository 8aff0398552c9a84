/* A timer that has the kernel send this process SIGCONT. It lets a keeper enforce a time limit even
 * if it has been stopped, by its job, by Ctrl-Z or by a stray signal. */
#pragma once

#include <signal.h>

#include "base/error.h"

/* Zeroed, it is closed, and setting it does nothing. */
struct wake_timer {
    bool is_open;
    int id;
    int64_t due_ms;
};

/* Creates the timer, not yet set. */
bool wake_timer_open(struct wake_timer *timer, struct error *err);
/* Continues this process shortly after `due_ms` on the monotonic clock, and every second from then
 * on, unless the timer is set again first. INT64_MAX is never. */
void wake_timer_set(struct wake_timer *timer, int64_t due_ms);
void wake_timer_close(struct wake_timer *timer);

static inline bool is_from_wake_timer(const siginfo_t *info)
{
    return info->si_signo == SIGCONT && info->si_code == SI_TIMER;
}
