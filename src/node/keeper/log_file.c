#include "node/keeper/log_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

#define DIGITS "0123456789"

const struct field log_naming_fields[] = {
    FIELD(1, log_naming, id_end),
    FIELD(2, log_naming, is_shared),
    FIELD(3, log_naming, earlier),
    {0},
};

struct log_naming log_naming_of(const char *path, const char *pattern,
                                const struct job_identity *job, int64_t step, int64_t task)
{
    struct job_identity stranger = *job, sibling = *job;
    stranger.id++;
    stranger.array_id += job->array_id != 0;
    sibling.id++;
    sibling.array_index += 10; /* %b is only its last digit */
    AUTO_FREE char *own = sbatch_step_file_name(pattern, job, step, task);
    AUTO_FREE char *strangers = sbatch_step_file_name(pattern, &stranger, step, task);
    if (text_equal(own, strangers))
        return (struct log_naming){0};
    size_t end = 0;
    while (own[end] == strangers[end])
        end++;
    end += strspn(own + end, DIGITS);
    AUTO_FREE char *siblings = sbatch_step_file_name(pattern, &sibling, step, task);
    return (struct log_naming){(int64_t)(strlen(path) - strlen(own) + end),
                               text_equal(own, siblings)};
}

void log_choice_free(struct log_choice *choice)
{
    text_replace(&choice->path, NULL);
}

static char *numbered_path(const char *path, size_t id_end, long number)
{
    return number == 1 ? text_copy(path)
                       : text_format("%.*s-%ld%s", (int)id_end, path, number, path + id_end);
}

static bool is_form_of(const char *other, const char *path, size_t id_end)
{
    if (!other || strlen(other) <= id_end)
        return text_equal(other, path);
    AUTO_FREE char *numbered = numbered_path(path, id_end, strtol(other + id_end + 1, NULL, 10));
    return text_equal(other, path) || text_equal(other, numbered);
}

static bool create_exclusively(const char *path, struct error *err)
{
    int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
    AUTO_CLOSE int fd = open(path, flags, 0666);
    if (fd < 0 && errno == ENOENT) {
        AUTO_FREE char *directory = path_directory(path);
        if (!make_directories(directory, 0777, err))
            return false;
        fd = open(path, flags, 0666);
    }
    return fd >= 0 || error_system(err, "cannot open %s", path);
}

/* A FIFO, or a link to /dev/null, was put there for the job and holds nobody's output. */
static bool may_reuse(const char *path, int64_t own_since_ms)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return false;
    int64_t written_ms = (int64_t)status.st_mtim.tv_sec * 1000 + status.st_mtim.tv_nsec / 1000000;
    return !S_ISREG(status.st_mode) ||
           (own_since_ms && status.st_uid == geteuid() && written_ms >= own_since_ms);
}

/* Whether the id names a directory of the path, and that directory is another user's. */
static bool is_in_others_directory(const char *path, size_t id_end)
{
    const char *slash = strchr(path + id_end, '/');
    AUTO_FREE char *directory = slash ? text_slice(path, (size_t)(slash - path)) : NULL;
    struct stat status;
    return directory && stat(directory, &status) == 0 && status.st_uid != geteuid();
}

bool log_choose(const char *path, const struct log_naming *naming, int64_t own_since_ms,
                struct log_choice *choice, struct error *err)
{
    size_t id_end = (size_t)smaller(larger(naming->id_end, 0), (int64_t)strlen(path));
    if (is_form_of(naming->earlier, path, id_end)) {
        choice->path = text_copy(naming->earlier);
        return true;
    }
    for (long number = 1;; number++) {
        AUTO(error) problem = {0};
        text_replace(&choice->path, numbered_path(path, id_end, number));
        choice->is_new = create_exclusively(choice->path, &problem);
        if (choice->is_new || (problem.number == EEXIST && may_reuse(choice->path, own_since_ms)))
            return true;
        if (problem.number != EEXIST &&
            !(problem.number == EACCES && is_in_others_directory(choice->path, id_end))) {
            error_set(err, "%s", problem.message);
            err->number = problem.number;
            return false;
        }
    }
}

bool log_choose_shared(const char *path, const struct log_naming *naming, const char *note,
                       struct log_choice *choice, struct error *err)
{
    AUTO_FREE char *directory = path_directory(note);
    if (!make_directories(directory, 0700, err))
        return false;
    AUTO_CLOSE int fd = open(note, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    AUTO(buffer) noted = {0};
    if (fd < 0 || flock(fd, LOCK_EX) < 0 || !fd_read_all(fd, PATH_MAX, &noted, err))
        return error_system(err, "cannot read %s", note);
    struct log_naming known = {naming->id_end, true, noted.size ? noted.data : naming->earlier};
    if (!log_choose(path, &known, 0, choice, err))
        return false;
    bool is_noted = noted.size || fd_write_all(fd, choice->path, strlen(choice->path)) ||
                    error_system(err, "cannot write %s", note);
    if (!is_noted && choice->is_new)
        unlink(choice->path);
    choice->is_new = false; /* it is not this task's alone */
    return is_noted;
}
