#include "base/signals.h"

#include <sys/resource.h>
#include <time.h>

sigset_t signal_set(const int *until_zero)
{
    sigset_t set;
    sigemptyset(&set);
    for (; *until_zero; until_zero++)
        sigaddset(&set, *until_zero);
    return set;
}

void signals_block(sigset_t set)
{
    sigprocmask(SIG_BLOCK, &set, NULL);
}

void signals_unblock(sigset_t set)
{
    sigprocmask(SIG_UNBLOCK, &set, NULL);
}

int signals_await(sigset_t set, int64_t ms, siginfo_t *info)
{
    return sigtimedwait(&set, info, &(struct timespec){ms / 1000, ms % 1000 * 1000000});
}

void signals_reset(void)
{
    sigset_t none;
    sigemptyset(&none);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

void die_by_signal(int number)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    signal(number, SIG_DFL);
    raise(number);
    signals_unblock(SIGNALS(number));
}
