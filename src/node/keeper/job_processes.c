#include "node/keeper/job_processes.h"

#include <sys/wait.h>
#include <unistd.h>

static bool has_children(void)
{
    siginfo_t info;
    return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

static bool is_stranger(const struct keeper *keeper, const struct process *process)
{
    FOR_EACH(stranger, &keeper->strangers)
        if (stranger->pid == process->pid && stranger->born == process->born)
            return true;
    return false;
}

static void list_job(const struct keeper *keeper, struct processes *job)
{
    AUTO(processes) all = {0};
    processes_read_all(&all);
    FOR_EACH(process, &all)
        if (process->parent == getpid() && !is_stranger(keeper, process))
            *LIST_ADD(job) = *process;
    processes_add_descendants(job, &all);
}

void job_processes_note_unrelated(struct keeper *keeper)
{
    /* In `gpulot run train > >(tee log)`, the shell leaves tee as our child. */
    struct processes earlier = {0};
    if (has_children())
        list_job(keeper, &earlier);
    keeper->strangers = earlier;
}

bool job_remains(const struct keeper *keeper)
{
    if (keeper->child || !keeper->strangers.count)
        return keeper->child || has_children();
    AUTO(processes) job = {0};
    list_job(keeper, &job);
    return job.count;
}

void signal_job(const struct keeper *keeper, int signal, const char *name)
{
    AUTO(processes) job = {0};
    list_job(keeper, &job);
    FOR_EACH(process, &job)
        if (!name || text_equal(process->name, name))
            process_signal(process, signal);
}

void end_job(const struct keeper *keeper, int signal)
{
    AUTO(processes) job = {0};
    if (keeper->mps.directory)
        list_job(keeper, &job);
    under_mps_before_signal(keeper, &job, signal);
    signal_job(keeper, signal, NULL);
}

bool asks_to_end(int signal)
{
    return signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT;
}

/* Until it is reaped, the pid cannot pass to another process. */
void signal_child(const struct keeper *keeper, int signal)
{
    if (keeper->child <= 1)
        return;
    if (asks_to_end(signal))
        under_mps_before_signal(keeper, &(struct processes){&(struct process){keeper->child}, 1},
                                signal);
    kill(keeper->child, signal);
}
