#include "nvidia/mps/directory.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/env.h"
#include "base/file.h"
#include "base/lock.h"
#include "base/process.h"
#include "nvidia/mps/control.h"

enum {
    LOG_END_BYTES = 1 << 20,
    KILL_ROUNDS = 100,
    KILL_PAUSE_US = 10000
};

int mps_directory_open_lock(const char *directory)
{
    AUTO_FREE char *path = path_join(directory, "lock");
    return open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
}

bool mps_directory_is_current(const char *directory, int fd)
{
    AUTO_FREE char *path = path_join(directory, "lock");
    struct stat opened, named;
    return fstat(fd, &opened) == 0 && stat(path, &named) == 0 && opened.st_ino == named.st_ino;
}

bool mps_directory_lock(int fd, enum mps_lock which, short type)
{
    return fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = type, .l_start = which, .l_len = 1}) ==
           0;
}

bool mps_directory_is_locked(int fd, enum mps_lock which)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = which, .l_len = 1};
    return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

void mps_directory_mark(const char *directory, const char *mark, const char *text)
{
    AUTO(error) ignored = {0};
    AUTO(buffer) bytes = {0};
    AUTO_FREE char *path = path_join(directory, mark);
    buffer_add_text(&bytes, text);
    file_replace(path, &bytes, 0600, &ignored);
}

bool mps_directory_has(const char *directory, const char *mark)
{
    AUTO_FREE char *path = path_join(directory, mark);
    return file_exists(path);
}

char *mps_directory_log(const char *directory)
{
    AUTO_FREE char *path = path_join(directory, MPS_LOG);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    AUTO(error) ignored = {0};
    AUTO(buffer) text = {0};
    if (fd >= 0) {
        lseek(fd, larger(lseek(fd, 0, SEEK_END) - LOG_END_BYTES, 0), SEEK_SET);
        fd_read_all(fd, (size_t)2 * LOG_END_BYTES, &text, &ignored);
    }
    return buffer_take(&text);
}

void mps_directory_export(const char *directory, struct strings *env)
{
    env_setf(env, MPS_PIPE_VARIABLE, "%s/pipe", directory);
}

/* Returns whether any process of the service may be left. The daemon and its servers are recognized
 * by their log directory, which no client is given. */
static bool kill_leftovers(const char *directory)
{
    AUTO_FREE char *token = text_format(MPS_LOG_VARIABLE "=%s/log", directory);
    AUTO(processes) all = {0};
    AUTO(processes) service = {0};
    bool complete = processes_read_all(&all);
    FOR_EACH(process, &all)
        if (process_has_variable(process->pid, token))
            *LIST_ADD(&service) = *process;
    return processes_signal(&service, SIGKILL) != SIGNAL_REACHED_NONE || !complete;
}

void mps_directory_clear(const char *directory)
{
    for (int round = 0; round < KILL_ROUNDS && kill_leftovers(directory); round++)
        pause_us(KILL_PAUSE_US);
    /* In one step, since the next service may be made under this name at any moment. */
    AUTO_FREE char *aside = text_format("%s.%016" PRIx64, directory, random_bits());
    if (rename(directory, aside) == 0)
        remove_tree(aside);
}
