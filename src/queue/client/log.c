#include "queue/client/log.h"

#include <fcntl.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

int log_open(const struct job_view *job, bool errors, off_t *size, struct error *err)
{
    /* The job's owner chose the path, so root reads it with that user's rights. */
    setfsuid((uid_t)job->uid);
    AUTO_CLOSE int fd = open(log_path(job, errors), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    setfsuid(geteuid());
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0) {
        error_system(err, "%s", log_path(job, errors));
        return -1;
    }
    *size = S_ISREG(status.st_mode) ? status.st_size : 0;
    return fd_take(&fd);
}
