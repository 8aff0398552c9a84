#include "node/keeper/user_session.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/lock.h"
#include "base/logind.h"
#include "base/process.h"
#include "base/systemd.h"

/* The bytes of a user's file. */
enum session_lock {
    LOCK_NEEDED,  /* shared by the daemon and keepers; the holder waits to have it alone */
    LOCK_HOLDER,  /* for as long as there is a holder */
    LOCK_OPENING, /* until it has opened the session, or failed to */
};

enum {
    OPENING_PATIENCE_MS = 30000,
    OPENING_POLL_US = 20000,
    RETRY_SECONDS = 30
};

static char *path_of_locks(const char *local, uid_t uid)
{
    return text_format("%s/session-%u", local, uid);
}

static char *path_of_problem(const char *system_dir, uid_t uid)
{
    return text_format("%s/session-error-%u", system_dir, uid);
}

static bool lock_byte(int fd, int command, short type, enum session_lock byte)
{
    return fcntl(fd, command, &(struct flock){.l_type = type, .l_start = byte, .l_len = 1}) == 0;
}

static int open_as_needed(const char *path, int flags)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | flags, 0600);
    /* This waits only for a holder that is exiting. */
    return fd >= 0 && lock_byte(fd, F_OFD_SETLKW, F_RDLCK, LOCK_NEEDED) ? fd_take(&fd) : -1;
}

int user_session_keep(const char *local, uid_t uid, struct error *err)
{
    AUTO_FREE char *path = path_of_locks(local, uid);
    int fd = open_as_needed(path, O_CREAT);
    if (fd < 0)
        error_system(err, "cannot lock %s", path);
    return fd;
}

bool user_session_start_holder(const char *local, const char *system_dir, uid_t uid,
                               struct error *err)
{
    AUTO_FREE char *path = path_of_locks(local, uid);
    AUTO_CLOSE int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return error_system(err, "cannot open %s", path);
    if (!lock_byte(fd, F_OFD_SETLK, F_WRLCK, LOCK_HOLDER))
        return true;
    lock_byte(fd, F_OFD_SETLK, F_WRLCK, LOCK_OPENING);
    AUTO_FREE char *number = text_format("%u", uid);
    char *argv[] = {"gpulot", SESSION_HOLDER_COMMAND, (char *)system_dir, number, NULL};
    return spawn_detached(argv, environ, fd, err);
}

static bool is_opening(int fd)
{
    struct flock lock = {.l_type = F_RDLCK, .l_start = LOCK_OPENING, .l_len = 1};
    return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

int user_session_join(const char *local, uid_t uid)
{
    AUTO_FREE char *path = path_of_locks(local, uid);
    int fd = open_as_needed(path, 0);
    for (int64_t deadline = monotonic_ms() + OPENING_PATIENCE_MS;
         fd >= 0 && is_opening(fd) && monotonic_ms() < deadline;)
        pause_us(OPENING_POLL_US);
    return fd;
}

static void interrupt_wait(int signal)
{
    (void)signal;
}

/* At a shutdown the jobs need their shared memory until their grace is over. Any other SIGTERM, as
 * from `loginctl terminate-user`, is obeyed. */
static void wait_until_unneeded(int fd)
{
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = interrupt_wait}, NULL);
    while (!lock_byte(fd, F_OFD_SETLKW, F_WRLCK, LOCK_NEEDED) && errno == EINTR &&
           systemd_is_shutting_down())
        continue;
}

void user_session_hold(int fd, const char *system_dir, uid_t uid)
{
    prctl(PR_SET_NAME, "gpulot-session");
    signal(SIGHUP, SIG_IGN);
    umask(022);
    AUTO(error) err = {0};
    AUTO(error) ignored = {0};
    AUTO_FREE char *problem = path_of_problem(system_dir, uid);
    AUTO_CLOSE int session = logind_open_session(uid, &err);
    if (session < 0)
        file_write(problem, err.message, strlen(err.message), 0644, &ignored);
    else
        unlink(problem);
    lock_byte(fd, F_OFD_SETLK, F_UNLCK, LOCK_OPENING);
    /* The daemon starts another holder only after this one has gone. */
    if (session < 0)
        alarm(RETRY_SECONDS);
    wait_until_unneeded(fd);
}

char *user_session_problem(const char *system_dir, uid_t uid)
{
    AUTO_FREE char *path = path_of_problem(system_dir, uid);
    return file_text(path);
}
