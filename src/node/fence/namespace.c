#include "node/fence/namespace.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <unistd.h>

#include "base/file.h"

static bool write_setting(const char *path, const char *text, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
    return (fd >= 0 && fd_write_all(fd, text, strlen(text))) ||
           error_system(err, "cannot write %s", path);
}

/* Gives an ordinary user the right to mount, until exec takes it away again. The job keeps its
 * own uid and gid, which are all that may be mapped without privilege. */
static bool enter_user_namespace(struct error *err)
{
    char user[32], group[32];
    snprintf(user, sizeof user, "%u %u 1", geteuid(), geteuid());
    snprintf(group, sizeof group, "%u %u 1", getegid(), getegid());
    if (unshare(CLONE_NEWUSER) < 0)
        return error_system(err, "cannot make a user namespace");
    /* The kernel accepts a gid map only after setgroups() has been disabled. */
    return write_setting("/proc/self/setgroups", "deny", err) &&
           write_setting("/proc/self/uid_map", user, err) &&
           write_setting("/proc/self/gid_map", group, err);
}

bool hide_by_namespace(const struct strings *nodes, struct error *err)
{
    if (geteuid() != 0 && !enter_user_namespace(err))
        return false;
    if (unshare(CLONE_NEWNS) < 0)
        return error_system(err, "cannot make a mount namespace");
    /* Our mounts must not spread to the machine, whose own (an automounted home directory, say)
     * must still reach the job. */
    if (mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0)
        return error_system(err, "cannot make the job's mounts private");
    FOR_EACH(node, nodes)
        if (mount("/dev/null", *node, NULL, MS_BIND, NULL) < 0)
            return error_system(err, "cannot mount /dev/null over %s", *node);
    return true;
}
