/* This process's own signals. To send one, see process.h. */
#pragma once

#include <signal.h>
#include <stdint.h>

/* The set of these signals. */
#define SIGNALS(...) signal_set((const int[]){__VA_ARGS__, 0})
sigset_t signal_set(const int *until_zero);

void signals_block(sigset_t set);
void signals_unblock(sigset_t set);
/* Takes one of these blocked signals, or returns -1 after `ms`. `info` may be NULL. */
int signals_await(sigset_t set, int64_t ms, siginfo_t *info);

/* Unblocks every signal and restores its default action. */
void signals_reset(void);
/* Ends this process as its job ended: a shell stops a loop at Ctrl-C only if the command died. */
void die_of(int number);
