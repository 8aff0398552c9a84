/* This process's own signals. To send one, see process.h. */
#pragma once

#include <signal.h>
#include <stdint.h>

/* The set of these signals. */
#define SIGNALS(...) signal_set((const int[]){__VA_ARGS__, 0})
sigset_t signal_set(const int *until_zero);

void signals_block(sigset_t set);
void signals_unblock(sigset_t set);
/* Waits for one of these signals, which must be blocked, and returns its number, or -1 after `ms`.
 * `info` may be NULL. */
int signals_await(sigset_t set, int64_t ms, siginfo_t *info);

/* Unblocks every signal and restores its default action. */
void signals_reset(void);
/* Kills this process with that signal, to pass on how its job ended. A shell stops a loop at
 * Ctrl-C only if the command died of the signal. */
void die_by_signal(int number);
