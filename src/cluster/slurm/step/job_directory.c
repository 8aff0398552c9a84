#include "cluster/slurm/step/job_directory.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/lock.h"

enum {
    OPEN_DIRECTORY = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC,
    LOT_BITS = 29, /* of the offset of a job's lock; more than any size in MiB has */
};

/* Not /tmp or /dev/shm, of which job_container/tmpfs gives each job its own. */
char *job_directory_root(const char *chosen, struct error *err)
{
    AUTO_FREE char *root_dir = chosen ? text_copy(chosen)
                               : geteuid() == 0
                                   ? text_copy("/run/gpulot-slurm")
                                   : text_format("/var/tmp/gpulot-slurm-%u", geteuid());
    struct stat status;
    if (!make_directories(root_dir, 0755, err))
        return NULL;
    if (lstat(root_dir, &status) < 0 || !S_ISDIR(status.st_mode) || status.st_uid != geteuid() ||
        status.st_mode & (S_IWGRP | S_IWOTH)) {
        error_set(err, "%s must be a directory that only slurmd's user can write to", root_dir);
        return NULL;
    }
    return text_copy(root_dir);
}

int job_directory_enter(const char *path, uid_t uid, gid_t gid, struct error *err)
{
    for (;;) {
        if (mkdir(path, 0700) < 0 && errno != EEXIST)
            break;
        AUTO_CLOSE int fd = open(path, OPEN_DIRECTORY);
        struct stat held, named;
        if (fd < 0 && errno == ENOENT)
            continue;
        if (fd < 0 || flock(fd, LOCK_SH) < 0 || fstat(fd, &held) < 0)
            break;
        if (lstat(path, &named) < 0 || named.st_ino != held.st_ino || !held.st_nlink)
            continue; /* it was swept before we had the lock */
        if (held.st_uid != uid && fchown(fd, uid, gid) < 0)
            break;
        return fd_take(&fd);
    }
    error_system(err, "cannot make %s", path);
    return -1;
}

void job_directory_sweep(const char *root_dir)
{
    AUTO(strings) job_dirs = {0};
    list_directory(root_dir, &job_dirs);
    FOR_EACH(job_dir, &job_dirs) {
        AUTO_FREE char *path = path_join(root_dir, *job_dir);
        AUTO_CLOSE int fd =
            text_after(*job_dir, JOB_DIRECTORY_PREFIX) ? open(path, OPEN_DIRECTORY) : -1;
        AUTO(strings) names = {0};
        struct stat status;
        if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0 || fstat(fd, &status) < 0 ||
            !status.st_nlink)
            continue;
        /* Its contents are the user's, so root follows nothing and goes no deeper. */
        list_directory(path, &names);
        FOR_EACH(name, &names)
            unlinkat(fd, *name, 0);
        rmdir(path);
    }
}

int job_directory_publish_lot(const char *root_dir, int64_t job_id, int64_t lot_mib)
{
    int fd = open(root_dir, OPEN_DIRECTORY);
    struct flock lock = {.l_type = F_RDLCK, .l_start = job_id << LOT_BITS, .l_len = lot_mib};
    if (fd >= 0 && lot_mib > 0)
        fcntl(fd, F_OFD_SETLK, &lock);
    return fd;
}

int64_t job_directory_published_lot(const char *root_dir, int64_t job_id)
{
    AUTO_CLOSE int fd = job_id > 0 && job_id <= UINT32_MAX ? open(root_dir, OPEN_DIRECTORY) : -1;
    if (fd < 0)
        return 0;
    struct flock lock = {.l_type = F_WRLCK, .l_start = job_id << LOT_BITS, .l_len = 1};
    return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK ? lock.l_len : 0;
}
