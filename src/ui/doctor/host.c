/* Checks everything but the GPUs: settings, logout behaviour, state directories and the daemon. */

#include <fcntl.h>
#include <stdio.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/timed_child.h"
#include "core/job/units.h"
#include "node/keeper/nested.h"
#include "node/keeper/user_session.h"
#include "queue/client/client.h"
#include "queue/daemon/logout.h"
#include "ui/doctor/internal.h"

#define MOVE_HOME "free some space or fix the permissions, or set GPULOT_HOME to another directory"

enum {
    LEAST_FREE_MIB = 100
};

void check_settings(struct checkup *checkup)
{
    struct machine *machine = &checkup->machine;
    AUTO(error) err = {0};
    AUTO(error) again = {0};
    AUTO(settings) settings = {0};
    checkup->has_home = machine_open_outside_job(machine, &err);
    checkup->has_settings = checkup->has_home || settings_load(&settings, &machine->env, &again);
    if (!checkup->has_settings) {
        add_finding(checkup, "settings", BROKEN,
                    "correct or remove it; no job can be submitted until then", "%s", err.message);
        return;
    }
    if (checkup->has_home)
        machine_narrow_to_job(machine);
    add_finding(checkup, "settings", WORKS, NULL, "jobs may use %lld CPU%s and %s of host memory",
                (long long)machine->settings.cpus, plural(machine->settings.cpus),
                size_label(machine->settings.mem_mib).text);
    if (!checkup->has_home)
        add_finding(checkup, "state", BROKEN, MOVE_HOME, "%s", err.message);
}

static int ask_logind(void *context)
{
    (void)context;
    const char *warning = logout_warning();
    fputs(or_empty(warning ? warning : logout_shared_memory_warning()), stdout);
    return EXIT_SUCCESS;
}

static bool uses_system(void)
{
    AUTO(client) client = {0};
    AUTO(error) ignored = {0};
    return client_open(&client, &ignored) && client.uses_system;
}

static void check_system_session(struct checkup *checkup)
{
    AUTO_FREE char *problem = user_session_problem(checkup->machine.settings.system_dir, geteuid());
    if (problem)
        add_finding(checkup, "logout", LIMITED,
                    "ask the administrator to look at `systemctl status systemd-logind`",
                    "logging out may delete your jobs' shared memory, because at the last try %s",
                    problem);
    else
        add_finding(checkup, "logout", WORKS, NULL,
                    "jobs belong to the system daemon, and keep running after you log out, with "
                    "their shared memory");
}

void check_logout(struct checkup *checkup)
{
    if (checkup->has_home && uses_system()) {
        check_system_session(checkup);
        return;
    }
    AUTO(timed_child) child = timed_child_run(ask_logind, NULL, checkup->timeout_ms);
    char *fix = strstr(child.output, "; ");
    if (fix)
        *fix = '\0';
    if (child.status)
        add_finding(checkup, "logout", NOT_TRIED, "see `loginctl show-user $USER`",
                    "logind does not answer");
    else if (*child.output)
        add_finding(checkup, "logout", LIMITED,
                    fix ? fix + 2 : "stay logged in, or have root run `gpulot daemon system`", "%s",
                    child.output);
    else
        add_finding(checkup, "logout", WORKS, NULL, "jobs keep running after you log out");
}

/* Prints the directory's free space in MiB, or the reason why it cannot be written. */
static int try_directory(void *directory)
{
    struct error err = {0};
    struct statvfs space;
    AUTO_FREE char *path = text_format("%s/doctor-%d", (char *)directory, getpid());
    bool existed = file_exists(directory), made = make_private_directory(directory, &err);
    AUTO_CLOSE int fd = made ? open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600) : -1;
    bool written =
        fd >= 0 && fd_write_all(fd, "\n", 1) && fsync(fd) == 0 && fstatvfs(fd, &space) == 0;
    if (made && !written)
        error_system(&err, "cannot write in %s", (char *)directory);
    unlink(path);
    if (!existed)
        rmdir(directory);
    if (written)
        printf("%llu", (unsigned long long)(space.f_bavail * space.f_frsize) >> 20);
    else
        fputs(err.message, stdout);
    return !written;
}

static void check_directory(struct checkup *checkup, char *directory, const char *what)
{
    AUTO(timed_child) child = timed_child_run(try_directory, directory, checkup->timeout_ms);
    int64_t mib = 0;
    if (child.status == CHILD_TIMED_OUT)
        add_finding(checkup, "state", BROKEN, "set GPULOT_HOME to a directory on a local disk",
                    "writing in %s hangs", directory);
    else if (child.status || !text_to_integer(child.output, 0, INT64_MAX, &mib))
        add_finding(checkup, "state", BROKEN, MOVE_HOME, "%s", child.output);
    else
        add_finding(checkup, "state", mib < LEAST_FREE_MIB ? LIMITED : WORKS,
                    mib < LEAST_FREE_MIB ? MOVE_HOME : NULL, "%s in %s, with %s free", what,
                    directory, size_label(mib).text);
}

enum {
    DAEMON_ANSWERS,
    DAEMON_FAILS,
    DAEMON_IS_ABSENT
};

static int ask_daemon(void *context)
{
    (void)context;
    struct client client = {0};
    struct answer answer = {0};
    struct error err = {0};
    if (!client_open(&client, &err) || !client_find_daemon(&client))
        return DAEMON_IS_ABSENT;
    bool answered = client_ask(&client, &(struct question){.verb = ASK_STATUS}, &answer, &err);
    fputs(or_empty(err.message), stdout);
    return answered ? DAEMON_ANSWERS : DAEMON_FAILS;
}

static void check_daemon(struct checkup *checkup)
{
    bool system = uses_system();
    const char *whose = system ? "the system daemon" : "your daemon";
    AUTO(timed_child) child = timed_child_run(ask_daemon, NULL, checkup->timeout_ms);
    if (child.status == DAEMON_ANSWERS)
        add_finding(checkup, "daemon", WORKS, NULL, "%s answers", whose);
    else if (child.status == DAEMON_IS_ABSENT && !system)
        add_finding(checkup, "daemon", WORKS, NULL, "your daemon starts when it is needed");
    else
        add_finding(checkup, "daemon", BROKEN,
                    system ? "as root, `systemctl restart gpulot`"
                           : "kill the process `gpulot serve`, which leaves jobs running; the next "
                             "command starts "
                             "another",
                    "%s does not answer%s%s", whose, *child.output ? ": " : "", child.output);
}

void check_state(struct checkup *checkup)
{
    if (!checkup->has_home)
        return;
    check_directory(checkup, checkup->machine.home.state, "the queue and logs are");
    check_directory(checkup, checkup->machine.home.local, "sockets and records are");
    check_daemon(checkup);
}
