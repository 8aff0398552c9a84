#include "compat/commands/step_slots.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"

enum {
    TURN_BYTE = 0, /* held while waiting, so that small steps cannot starve a large one */
    FIRST_GPU_BYTE = 1,
    FIRST_CPU_BYTE = FIRST_GPU_BYTE + MOST_REQUESTED_GPUS,
    POLL_US = 10000
};

static bool set_lock(int fd, int command, short type, int64_t first, int64_t length)
{
    struct flock lock = {.l_type = type, .l_whence = SEEK_SET, .l_start = first, .l_len = length};
    return fcntl(fd, command, &lock) == 0;
}

/* Takes all that the step needs, or nothing. */
static bool try_slots(int fd, struct step *step)
{
    int64_t cpus = 0;
    for (int64_t i = 0; i < step->job_cpus && cpus < step->cpus; i++)
        cpus += set_lock(fd, F_OFD_SETLK, F_WRLCK, FIRST_CPU_BYTE + i, 1);
    for (size_t i = 0; i < step->job_gpus.count && (int64_t)step->gpus.count < step->gpu_count; i++)
        if (!step->held_gpus || set_lock(fd, F_OFD_SETLK, F_WRLCK, FIRST_GPU_BYTE + (int64_t)i, 1))
            strings_add(&step->gpus, step->job_gpus.items[i]);
    if (cpus == step->cpus && (int64_t)step->gpus.count == step->gpu_count)
        return true;
    strings_free(&step->gpus);
    set_lock(fd, F_OFD_SETLK, F_UNLCK, FIRST_GPU_BYTE, 0);
    return false;
}

static bool wait_for_slots(int fd, struct step *step, int64_t timeout_seconds, struct error *err)
{
    if (!step->cpus && !step->held_gpus)
        return try_slots(fd, step);
    int64_t deadline_ms = monotonic_ms() + timeout_seconds * 1000;
    int command = timeout_seconds < 0 ? F_OFD_SETLKW : F_OFD_SETLK;
    for (;; pause_us(POLL_US)) {
        bool my_turn = set_lock(fd, command, F_WRLCK, TURN_BYTE, 1);
        if (!my_turn && errno != EAGAIN && errno != EINTR)
            return error_system(err, "cannot lock the job's file of steps");
        if (my_turn && try_slots(fd, step))
            return set_lock(fd, F_OFD_SETLK, F_UNLCK, TURN_BYTE, 1);
        if (timeout_seconds >= 0 && monotonic_ms() >= deadline_ms)
            return error_set(err,
                             "the job's other steps hold the CPUs or GPUs that this one needs");
    }
}

int step_slots_take(const char *path, struct step *step, int64_t timeout_seconds, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (fd >= 0 && !wait_for_slots(fd, step, timeout_seconds, err))
        return -1;
    if (fd < 0 || !fd_write_all(fd, ".", 1)) {
        error_system(err, "cannot write %s", path);
        return -1;
    }
    step->id = lseek(fd, 0, SEEK_CUR) - 1;
    return fd_take(&fd);
}
