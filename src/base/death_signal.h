/* Has the kernel kill another process when this one dies, however it dies.
 *
 * We hold both ends of a pipe, and each is set to send that process SIGKILL when the other is
 * closed. Unlike PR_SET_PDEATHSIG, it can be set from outside, and on a process that is not our
 * child. */
#pragma once

#include "base/process.h"

/* Zeroed, it is not set. */
struct death_signal {
    bool is_set;
    int ends[2];
};

/* Does nothing, and succeeds, if the process has exited. */
bool death_signal_set(struct death_signal *signal, const struct process *process,
                      struct error *err);
/* Lets the process outlive us again. */
void death_signal_cancel(struct death_signal *signal);
