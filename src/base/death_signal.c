#include "base/death_signal.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

static bool set_owner(int fd, pid_t pid)
{
    return pid > 1 && fcntl(fd, F_SETOWN, pid) == 0 && fcntl(fd, F_SETSIG, SIGKILL) == 0;
}

bool death_signal_set(struct death_signal *signal, const struct process *process, struct error *err)
{
    int *ends = signal->ends;
    signal->is_set = pipe2(ends, O_CLOEXEC) == 0;
    /* The kernel keeps the process, and not its number. So once that has been checked, a reuse of
     * the number does no harm. */
    if (signal->is_set && set_owner(ends[0], process->pid) && set_owner(ends[1], process->pid) &&
        process_is_alive(process) && fcntl(ends[0], F_SETFL, O_ASYNC) == 0 &&
        fcntl(ends[1], F_SETFL, O_ASYNC) == 0)
        return true;
    error_system(err, "cannot tie process %d to its keeper", process->pid);
    death_signal_cancel(signal);
    return !is_shortage(err->number) && !process_is_alive(process);
}

void death_signal_cancel(struct death_signal *signal)
{
    if (!signal->is_set)
        return;
    fcntl(signal->ends[0], F_SETFL, 0);
    fcntl(signal->ends[1], F_SETFL, 0);
    close(signal->ends[0]);
    close(signal->ends[1]);
    signal->is_set = false;
}
