#include "cluster/ssh/directory.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/lock.h"

enum {
    LARGEST_FILE_BYTES = 1 << 30
};

bool spread_directory_make(const char *directory, struct error *err)
{
    AUTO(strings) names = {0};
    AUTO_FREE char *attempts = path_join(directory, ATTEMPTS_DIRECTORY);
    if (list_directory(directory, &names) && names.count && !file_exists(attempts))
        return error_set(err, "%s has other files in it; give --dir a new directory", directory);
    return make_directories(attempts, 0700, err);
}

bool packed_read(const char *path, const struct field *fields, void *object, struct error *err)
{
    AUTO(buffer) bytes = {0};
    return file_read(path, LARGEST_FILE_BYTES, &bytes, err) &&
           (unpack(fields, or_empty(bytes.data), bytes.size, object, err) ||
            error_context(err, "%s", path));
}

bool packed_write(const char *path, const struct field *fields, const void *object,
                  struct error *err)
{
    AUTO(buffer) bytes = {0};
    pack(fields, object, &bytes);
    return file_replace(path, &bytes, 0600, err);
}

enum publish_result publish_once(const char *path, const struct buffer *bytes, struct error *err)
{
    AUTO_FREE char *parent = path_directory(path);
    AUTO_FREE char *draft = text_format("%s/draft-%016" PRIx64, parent, random_bits());
    if (!file_replace(draft, bytes, 0600, err))
        return PUBLISH_FAILED;
    int failure = link(draft, path) < 0 ? errno : 0;
    /* On NFS, a link whose reply was lost fails although it was made. */
    struct stat status;
    if (failure && stat(draft, &status) == 0 && status.st_nlink == 2)
        failure = 0;
    unlink(draft);
    if (failure == EEXIST)
        return ALREADY_THERE;
    if (failure) {
        errno = failure;
        error_system(err, "cannot make the hard link %s", path);
        return PUBLISH_FAILED;
    }
    AUTO_CLOSE int parent_fd = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (parent_fd >= 0)
        fsync(parent_fd); /* some network file systems refuse this, and do not need it */
    return PUBLISHED;
}

char *hashed_path(const char *run, const char *prefix, const char *text)
{
    return text_format("%s/%s-%016" PRIx64, run, prefix, text_hash(text, strlen(text)));
}

char *latest_run(const char *directory, struct error *err)
{
    AUTO_FREE char *path = path_join(directory, "latest");
    AUTO_FREE char *name = file_text(path);
    if (name)
        return path_join(directory, name);
    error_set(err, "no batch has been spread in %s; give the --dir that it was given", directory);
    return NULL;
}

bool latest_run_set(const char *directory, const char *run, struct error *err)
{
    AUTO(error) ignored = {0};
    AUTO_FREE char *earlier = latest_run(directory, &ignored);
    AUTO_FREE char *path = path_join(directory, "latest");
    AUTO(buffer) name = {0};
    buffer_add_text(&name, path_base(run));
    if (!file_replace(path, &name, 0600, err))
        return false;
    if (earlier && text_after(path_base(earlier), "run-")) {
        AUTO_FREE char *inside = path_join(directory, path_base(earlier));
        remove_tree(inside);
    }
    return true;
}

bool run_is_cancelled(const char *run)
{
    /* A listing is always fresh on NFS, where a look-up may remember that the file was missing. */
    AUTO(strings) names = {0};
    return list_directory(run, &names) && strings_contain(&names, "cancel");
}

int spread_lock_open(const char *directory, struct error *err)
{
    AUTO_FREE char *path = path_join(directory, "lock");
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        error_system(err, "cannot open %s", path);
    return fd;
}

static struct flock range_of(enum spread_lock lock)
{
    return (struct flock){.l_type = F_WRLCK, .l_start = lock, .l_len = 1};
}

bool spread_lock_take(int fd, enum spread_lock lock, struct error *err)
{
    struct flock range = range_of(lock);
    if (fcntl(fd, F_OFD_SETLK, &range) == 0)
        return true;
    return errno != EAGAIN && errno != EACCES &&
           error_system(err, "cannot lock the batch's directory; give a --dir that has locks");
}

bool spread_lock_is_held(int fd, enum spread_lock lock)
{
    struct flock range = range_of(lock);
    return fcntl(fd, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}
