#include "compat/commands/streams.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <strings.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "node/keeper/log_file.h"

enum {
    CHUNK_BYTES = 64 << 10 /* also the longest line that gets a single label */
};

static const enum setting pattern_of[] = {SET_INPUT, SET_OUTPUT, SET_ERROR};

/* The file that an option names for this task, or NULL for srun's own stream. */
static char *file_name(const struct streams *streams, int stream, int64_t task)
{
    const char *pattern = setting_text(streams->settings, pattern_of[stream]);
    if (!pattern && stream == STDERR_FILENO)
        pattern = setting_text(streams->settings, SET_OUTPUT);
    if (setting(streams->settings, SET_PTY))
        pattern = "0";
    int64_t only;
    if (!pattern || strcasecmp(pattern, "all") == 0)
        return NULL;
    if (text_to_integer(pattern, 0, streams->step->tasks - 1, &only))
        return only == task ? NULL : text_copy("/dev/null");
    if (strcasecmp(pattern, "none") == 0)
        return text_copy("/dev/null");
    AUTO_FREE char *name = sbatch_step_file_name(pattern, streams->job, streams->step->id, task);
    const char *directory = setting_text(streams->settings, SET_CHDIR);
    AUTO_FREE char *path = path_join(directory ? directory : ".", name);
    struct log_naming naming = log_naming_of(path, pattern, streams->job, streams->step->id, task);
    AUTO(log_choice) choice = {0};
    AUTO(error) ignored = {0}; /* opening the same path will report it */
    if (stream != STDIN_FILENO && naming.id_end && streams->submitted_ms)
        log_choose(path, &naming, streams->submitted_ms, &choice, &ignored);
    return text_copy(choice.path ? choice.path : path);
}

/* Opens each file once, however many tasks write to it. The descriptor stays in `streams`. */
static int open_output(struct streams *streams, const char *name, struct error *err)
{
    FOR_EACH(file, &streams->files)
        if (text_equal(file->name, name))
            return file->fd;
    AUTO_FREE char *directory = path_directory(name);
    if (!make_directories(directory, 0777, err))
        return -1;
    int flags = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | (streams->append ? 0 : O_TRUNC);
    int fd = open(name, flags, 0666);
    if (fd < 0)
        error_system(err, "cannot write %s", name);
    else
        *LIST_ADD(&streams->files) = (struct opened_file){text_copy(name), fd};
    return fd;
}

static bool make_pipe(int ends[2], struct error *err)
{
    return pipe2(ends, O_CLOEXEC) == 0 || error_system(err, "cannot make a pipe");
}

static bool share(int fd, int *copy, struct error *err)
{
    *copy = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    return *copy >= 0 || error_system(err, "cannot pass on a stream");
}

static bool open_written(struct streams *streams, int stream, int64_t task, int *fd,
                         struct error *err)
{
    AUTO_FREE char *name = file_name(streams, stream, task);
    int target = name ? open_output(streams, name, err) : stream, ends[2];
    if (target < 0)
        return false;
    if (!streams->label)
        return share(target, fd, err);
    if (!make_pipe(ends, err))
        return false;
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    *LIST_ADD(&streams->relays) = (struct relay){ends[0], target, task};
    *fd = ends[1];
    return true;
}

static bool input_needs_copies(const struct streams *streams)
{
    struct stat input, null;
    bool empty = fstat(STDIN_FILENO, &input) == 0 && stat("/dev/null", &null) == 0 &&
                 S_ISCHR(input.st_mode) && input.st_rdev == null.st_rdev;
    return streams->step->tasks > 1 && !empty && !setting(streams->settings, SET_PTY);
}

static bool open_read(struct streams *streams, int64_t task, int *fd, struct error *err)
{
    AUTO_FREE char *name = file_name(streams, STDIN_FILENO, task);
    int ends[2];
    if (name)
        return (*fd = open(name, O_RDONLY | O_CLOEXEC)) >= 0 ||
               error_system(err, "cannot read %s", name);
    if (!input_needs_copies(streams))
        return share(STDIN_FILENO, fd, err);
    if (!make_pipe(ends, err))
        return false;
    *LIST_ADD(&streams->inputs) = ends[1];
    *fd = ends[0];
    return true;
}

bool streams_open(struct streams *streams, int64_t task, int fds[3], struct error *err)
{
    return open_read(streams, task, &fds[STDIN_FILENO], err) &&
           open_written(streams, STDOUT_FILENO, task, &fds[STDOUT_FILENO], err) &&
           open_written(streams, STDERR_FILENO, task, &fds[STDERR_FILENO], err);
}

static _Noreturn void copy_input(const struct streams *streams)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, INPUT_COPIER_NAME);
    char chunk[CHUNK_BYTES];
    size_t readers = streams->inputs.count;
    for (ssize_t size; readers && (size = read(STDIN_FILENO, chunk, sizeof chunk)) > 0;) {
        readers = 0;
        FOR_EACH(fd, &streams->inputs)
            readers += fd_write_all(*fd, chunk, (size_t)size);
    }
    _exit(EXIT_SUCCESS);
}

void streams_feed(struct streams *streams)
{
    if (streams->inputs.count && fork() == 0)
        copy_input(streams);
    FOR_EACH(fd, &streams->inputs)
        fd_close(fd);
}

/* Forwards complete lines with their labels; with `all`, an unfinished last line too. */
static void pass_lines(const struct streams *streams, struct relay *relay, bool all)
{
    int width = snprintf(NULL, 0, "%" PRId64, streams->step->tasks - 1);
    struct buffer *pending = &relay->pending;
    AUTO(buffer) out = {0};
    size_t done = 0;
    while (done < pending->size) {
        const char *line = pending->data + done, *end = memchr(line, '\n', pending->size - done);
        size_t length = end ? (size_t)(end - line) : pending->size - done;
        if (!end && !all && length < CHUNK_BYTES)
            break;
        buffer_printf(&out, "%*" PRId64 ": ", width, relay->task);
        buffer_add(&out, line, length);
        buffer_add_text(&out, "\n");
        done += length + (end != NULL);
    }
    if (!done)
        return;
    pending->size -= done;
    memmove(pending->data, pending->data + done, pending->size);
    if (!fd_write_all(relay->to, out.data, out.size))
        fd_close(&relay->from); /* so the task gets EPIPE, as it would without --label */
}

bool streams_relay(const struct streams *streams, struct relay *relay)
{
    if (relay->from < 0)
        return false;
    ssize_t size = read(relay->from, buffer_reserve(&relay->pending, CHUNK_BYTES), CHUNK_BYTES);
    if (size > 0)
        relay->pending.size += (size_t)size;
    else if (size == 0 || errno != EAGAIN)
        fd_close(&relay->from);
    pass_lines(streams, relay, relay->from < 0);
    return size > 0;
}

void streams_free(struct streams *streams)
{
    FOR_EACH(relay, &streams->relays) {
        while (streams_relay(streams, relay))
            continue;
        pass_lines(streams, relay, true);
        fd_close(&relay->from);
        buffer_free(&relay->pending);
    }
    FOR_EACH(file, &streams->files) {
        fd_close(&file->fd);
        free(file->name);
    }
    FOR_EACH(fd, &streams->inputs)
        fd_close(fd);
    free(streams->relays.items);
    free(streams->files.items);
    free(streams->inputs.items);
}
