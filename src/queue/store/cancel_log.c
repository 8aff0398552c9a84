#include "queue/store/cancel_log.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"

#define LOG_FILE "cancels"

enum {
    RESERVED_BYTES = 256 << 10,
    PROBE_BYTES = 256 << 10,
    LARGEST_BYTES = 256 << 20
};

/* Adds the file's ranges to `ids`, and sets `*used_bytes` to the end of the last one. A missing
 * file has none. */
static bool read_ranges(const char *directory, struct id_ranges *ids, size_t *used_bytes,
                        struct error *err)
{
    AUTO_FREE char *path = path_join(directory, LOG_FILE);
    AUTO(buffer) bytes = {0};
    AUTO(error) problem = {0};
    *used_bytes = 0;
    if (!file_read(path, LARGEST_BYTES, &bytes, &problem))
        return problem.number == ENOENT || error_set(err, "%s", problem.message);
    struct id_range range;
    for (size_t at = 0; at + sizeof range <= bytes.size; at += sizeof range) {
        memcpy(&range, bytes.data + at, sizeof range);
        if (range.first <= 0 || range.last < range.first)
            continue;
        *LIST_ADD(ids) = range;
        *used_bytes = at + sizeof range;
    }
    return true;
}

static int open_log(const char *directory)
{
    AUTO_FREE char *path = path_join(directory, LOG_FILE);
    return open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
}

static bool write_synced(const char *directory, const void *data, size_t size, size_t offset,
                         struct error *err)
{
    AUTO_CLOSE int fd = open_log(directory);
    AUTO_CLOSE int parent = fd < 0 ? -1 : open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return (parent >= 0 && lseek(fd, (off_t)offset, SEEK_SET) >= 0 &&
            fd_write_all(fd, data, size) && fsync(fd) == 0 &&
            (fsync(parent) == 0 || errno == EINVAL)) ||
           error_system(err, "cannot write %s/" LOG_FILE, directory);
}

static bool erase_from(const char *directory, size_t offset, struct error *err)
{
    AUTO(id_ranges) ids = {0};
    size_t used;
    if (!read_ranges(directory, &ids, &used, err))
        return false;
    if (used <= offset)
        return true;
    AUTO_FREE char *zeros = allocate(used - offset, 1);
    return write_synced(directory, zeros, used - offset, offset, err);
}

static bool append(const char *directory, const struct id_ranges *ids, struct error *err)
{
    AUTO(id_ranges) earlier = {0};
    AUTO(error) ignored = {0};
    size_t used;
    if (!read_ranges(directory, &earlier, &used, err))
        return false;
    if (write_synced(directory, ids->items, ids->count * sizeof *ids->items, used, err))
        return true;
    erase_from(directory, used, &ignored); /* no part of a refused cancel may take effect later */
    return false;
}

bool cancel_log_add(struct cancel_log log, const struct id_ranges *ids, struct error *err)
{
    AUTO(error) first_try = {0};
    return !ids->count || append(log.state, ids, &first_try) || append(log.local, ids, err);
}

bool cancel_log_read(struct cancel_log log, struct id_ranges *ids, struct error *err)
{
    size_t used;
    if (!read_ranges(log.state, ids, &used, err) || !read_ranges(log.local, ids, &used, err))
        return false;
    id_ranges_tidy(ids);
    return true;
}

bool cancel_log_reset(struct cancel_log log, struct error *err)
{
    if (!erase_from(log.state, 0, err) || !erase_from(log.local, 0, err))
        return false;
    AUTO_CLOSE int fd = open_log(log.state);
    if (fd >= 0 && lseek(fd, 0, SEEK_END) < RESERVED_BYTES)
        posix_fallocate(fd, 0, RESERVED_BYTES);
    return true;
}

bool cancel_log_disk_has_room(struct cancel_log log)
{
    /* Only trying shows a quota. The file is made longer, and then as long as it was. */
    AUTO_CLOSE int fd = open_log(log.state);
    off_t size = fd < 0 ? -1 : lseek(fd, 0, SEEK_END);
    if (size < 0)
        return false;
    bool has_room = posix_fallocate(fd, size, PROBE_BYTES) == 0 && fsync(fd) == 0;
    return ftruncate(fd, size) == 0 && has_room;
}
