#include "base/node.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/file.h"

int node_open(const char *path)
{
    return open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC | O_NOCTTY);
}

bool node_error_is_missing(int number)
{
    return number == ENOENT || number == ENXIO || number == ENODEV;
}

bool node_is_missing(const char *path)
{
    AUTO_CLOSE int fd = node_open(path);
    return fd < 0 && node_error_is_missing(errno);
}

bool node_lacks_driver(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISCHR(status.st_mode))
        return false;
    AUTO_FREE char *drivers = file_text("/proc/devices");
    char *block_devices = drivers ? strstr(drivers, "\nBlock devices:") : NULL;
    if (!block_devices)
        return false;
    *block_devices = '\0';
    AUTO_FREE char *entry = text_format("\n%3u ", major(status.st_rdev));
    return !strstr(drivers, entry);
}

/* Keeps `fd` alone open until the parent has closed its copy, and with it the pipe's other end. */
static _Noreturn void close_after_parent(int fd, int from_parent)
{
    prctl(PR_SET_NAME, "gpulot-closer");
    int last = fd > from_parent ? fd : from_parent;
    fd_close_from(last + 1);
    for (int other = 0; other < last; other++)
        if (other != fd && other != from_parent)
            close(other);
    while (read(from_parent, &(char){0}, 1) < 0 && errno == EINTR)
        continue;
    _exit(EXIT_SUCCESS);
}

void node_close_in_child(int fd)
{
    int ends[2] = {-1, -1};
    if (pipe2(ends, O_CLOEXEC) == 0 && fork() == 0)
        close_after_parent(fd, ends[0]);
    close(fd);
    fd_close(&ends[0]);
    fd_close(&ends[1]);
}

char *node_shared_file(const char *directory, const char *name)
{
    AUTO_FREE char *beside = path_join(directory, "../var/tmp");
    return text_format("%s/gpulot-%s", file_exists(beside) ? beside : "/var/tmp", name);
}
