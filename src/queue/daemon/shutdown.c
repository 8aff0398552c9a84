#include "queue/daemon/shutdown.h"

#include "base/clock.h"
#include "base/systemd.h"
#include "node/keeper/restart_daemon.h"

enum {
    KILL_WAIT_MS = 10000 /* after the grace */
};

static void begin(struct shutdown *shutdown, struct queue *queue, bool is_of_machine)
{
    AUTO(error) ignored = {0};
    forbid_restart(queue->machine.home.local, &ignored);
    shutdown->deadline_ms =
        monotonic_ms() + queue->machine.settings.kill_grace_seconds * 1000 + KILL_WAIT_MS;
    FOR_EACH(attempt, &queue->attempts) {
        attempt->must_end = true;
        attempt->met_shutdown = is_of_machine;
    }
}

/* SIGHUP is for the death of our parent: see listener_open(). */
static bool may_mean_shutdown(int signal, pid_t sender)
{
    return signal == SIGHUP
               ? systemd_is_running()
               : (signal == SIGTERM || signal == SCOPE_STOP_SIGNAL) && is_systemd(sender);
}

bool shutdown_take_signal(struct shutdown *shutdown, struct queue *queue,
                          const struct signalfd_siginfo *info)
{
    int signal = (int)info->ssi_signo;
    if (!may_mean_shutdown(signal, (pid_t)info->ssi_pid))
        return signal == SIGTERM || signal == SIGINT;
    if (shutdown->deadline_ms)
        return false;
    bool is_of_machine = systemd_is_shutting_down();
    if (is_of_machine || signal == SCOPE_STOP_SIGNAL)
        begin(shutdown, queue, is_of_machine);
    return signal == SIGTERM && !is_of_machine;
}

bool shutdown_is_over(const struct shutdown *shutdown, const struct queue *queue)
{
    return shutdown->deadline_ms &&
           (!queue->attempts.count || monotonic_ms() >= shutdown->deadline_ms);
}
