#include "queue/daemon/listener.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/signals.h"
#include "node/keeper/restart_daemon.h"
#include "queue/protocol/protocol.h"

enum {
    LOOK_AROUND_MS = 500,
    OFFICE_PATIENCE_MS = 30000
};

void doors_free(struct doors *doors)
{
    fd_close(&doors->listener);
    fd_close(&doors->signals);
    fd_close(&doors->office);
    fd_close(&doors->removals);
}

bool doors_take_office(struct doors *doors, const char *local, const char *public,
                       struct error *err)
{
    doors->office = open(local, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int64_t deadline = monotonic_ms() + OFFICE_PATIENCE_MS;
    while (flock(doors->office, LOCK_EX | LOCK_NB) < 0) {
        if (doors->office < 0 || monotonic_ms() > deadline)
            return error_system(err, "cannot lock %s", local);
        AUTO_CLOSE int other = socket_connect(public);
        if (other >= 0)
            return false;
        pause_us(2000);
    }
    return true;
}

bool doors_open(struct doors *doors, const char *public, struct error *err)
{
    sigset_t handled = SIGNALS(SIGCHLD, SIGTERM, SIGINT, SIGHUP);
    signals_block(handled);
    doors->signals = signalfd(-1, &handled, SFD_NONBLOCK | SFD_CLOEXEC);
    doors->public = public;
    doors->listener = doors->signals < 0 ? -1 : socket_listen(public);
    unlinkat(doors->office, STOPPED_FILE, 0);
    return doors->listener >= 0 || error_system(err, "cannot make a socket in %s", public);
}

void doors_watch_removals(struct doors *doors, const char *state)
{
    uint32_t events = IN_DELETE | IN_MOVED_FROM | IN_MOVE_SELF;
    doors->removals = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (inotify_add_watch(doors->removals, doors->public, events) < 0 ||
        inotify_add_watch(doors->removals, state, events) < 0)
        fd_close(&doors->removals);
}

void doors_hear_removals(struct doors *doors)
{
    char events[4096];
    while (read(doors->removals, events, sizeof events) > 0)
        continue;
    doors->look_due_ms = smaller(doors->look_due_ms, monotonic_ms() + LOOK_AROUND_MS);
}

static bool mend_socket(struct doors *doors)
{
    AUTO_FREE char *path = path_join(doors->public, SOCKET_NAME);
    if (file_exists(path))
        return true;
    int listener = socket_listen(doors->public);
    if (listener >= 0) {
        fd_close(&doors->listener);
        doors->listener = listener;
    }
    return listener >= 0;
}

void doors_look_around(struct doors *doors, bool again)
{
    if (monotonic_ms() < doors->look_due_ms)
        return;
    bool settled = mend_socket(doors) && !again && doors->removals >= 0;
    doors->look_due_ms = settled ? INT64_MAX : monotonic_ms() + LOOK_AROUND_MS;
}
