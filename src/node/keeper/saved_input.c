#include "node/keeper/saved_input.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <unistd.h>

#include "base/file.h"

static bool is_inherited_input(int fd)
{
    int flags = fcntl(fd, F_GETFD);
    return flags >= 0 && !(flags & FD_CLOEXEC) &&
           (fd == STDIN_FILENO || (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY);
}

static bool is_empty_pipe_without_writer(int fd)
{
    struct pollfd pipe = {fd, POLLIN};
    return poll(&pipe, 1, 0) == 1 && pipe.revents == POLLHUP;
}

void saved_input_take(struct saved_input *saved)
{
    AUTO(strings) names = {0};
    saved->has_stream = !list_directory("/proc/self/fd", &names);
    FOR_EACH(name, &names) {
        int64_t number;
        if (!text_to_integer(*name, 0, INT_MAX, &number))
            continue;
        int fd = (int)number;
        if (!is_inherited_input(fd) || isatty(fd))
            continue;
        off_t offset = lseek(fd, 0, SEEK_CUR);
        if (offset >= 0)
            *LIST_ADD(saved) = (struct input_position){fd, offset};
        else if (!is_empty_pipe_without_writer(fd))
            saved->has_stream = true;
    }
}

bool saved_input_rewind(const struct saved_input *saved)
{
    if (saved->has_stream)
        return false;
    FOR_EACH(position, saved)
        if (lseek(position->fd, position->offset, SEEK_SET) < 0)
            return false;
    return true;
}
