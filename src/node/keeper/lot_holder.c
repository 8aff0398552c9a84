#include "node/keeper/lot_holder.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/signals.h"
#include "node/keeper/earlier_picks.h"
#include "nvidia/names.h"
#include "nvidia/query.h"

enum {
    POLL_US = 100000,
    SETTLE_TRIES = 500,
    SETTLE_US = 2000,
};

/* Whether `reader` has the reading end of the pipe that is the standard output of `writer`. */
static bool reads_output_of(pid_t reader, pid_t writer)
{
    AUTO_FREE char *output = text_format("/proc/%d/fd/1", writer);
    AUTO_FREE char *directory = text_format("/proc/%d/fd", reader);
    AUTO(strings) names = {0};
    struct stat pipe, file, link;
    if (stat(output, &pipe) < 0 || !S_ISFIFO(pipe.st_mode) || !list_directory(directory, &names))
        return false;
    FOR_EACH(name, &names) {
        AUTO_FREE char *path = path_join(directory, *name);
        /* The link's own mode tells how the file was opened. */
        if (lstat(path, &link) == 0 && link.st_mode & S_IRUSR && !(link.st_mode & S_IWUSR) &&
            stat(path, &file) == 0 && file.st_ino == pipe.st_ino && file.st_dev == pipe.st_dev)
            return true;
    }
    return false;
}

/* A shell that is still setting up a pipeline has that end too, until it goes to sleep. */
static bool awaits_our_output(pid_t reader)
{
    struct process now;
    for (int i = 0; i < SETTLE_TRIES && reads_output_of(reader, getpid()) &&
                    process_read(reader, &now) && now.state != 'S';
         i++)
        pause_us(SETTLE_US);
    return reads_output_of(reader, getpid());
}

static bool is_fork_of(pid_t child, pid_t parent)
{
    AUTO(buffer) first = {0};
    AUTO(buffer) second = {0};
    AUTO(error) ignored = {0};
    AUTO_FREE char *first_path = text_format("/proc/%d/cmdline", child);
    AUTO_FREE char *second_path = text_format("/proc/%d/cmdline", parent);
    return file_read(first_path, 1 << 24, &first, &ignored) &&
           file_read(second_path, 1 << 24, &second, &ignored) && first.size &&
           first.size == second.size && memcmp(first.data, second.data, first.size) == 0;
}

/* The caller is whoever reads the numbers: directly, or from a subshell of its own, as in
 * $(gpulot pick | tr , ' '). Where no ancestor does, it is the parent. */
bool lot_holder_find_caller(struct process *caller)
{
    struct process ancestor = {.parent = getppid()};
    pid_t below = 0;
    while (ancestor.parent > 0 && process_read(ancestor.parent, &ancestor)) {
        if (awaits_our_output(ancestor.pid) ||
            (below && is_fork_of(below, ancestor.pid) && reads_output_of(ancestor.pid, below))) {
            *caller = ancestor;
            return true;
        }
        below = ancestor.pid;
    }
    return process_read(getppid(), caller);
}

bool lot_holder_leave_subshell(struct process *shell)
{
    return is_fork_of(shell->pid, shell->parent) && process_read(shell->parent, shell);
}

char *lot_holder_cuda_numbers(const struct machine *machine, const struct lot *lot,
                              struct error *err)
{
    /* Asked anew, since the order depends on the caller's variables and on what it may open. */
    AUTO_FREE char *lines = nvidia_cuda_order();
    AUTO(strings) order = {0};
    AUTO(strings) visible = {0};
    strings_split(&order, or_empty(lines), "\n");
    strings_split(&visible, or_empty(getenv(VISIBLE_GPUS_VARIABLE)), ",");
    /* In a job with no kernel fence, CUDA lists just the job's GPUs, whose numbers these are. */
    bool renumbered = machine->enclosure.ledger_prefix && visible.count == order.count;
    AUTO(strings) numbers = {0};
    for (size_t i = 0; i < order.count; i++)
        FOR_EACH(gpu, &lot->gpus)
            if (text_equal(gpu->uuid, order.items[i]))
                strings_take(&numbers,
                             renumbered ? text_copy(visible.items[i]) : text_format("%zu", i));
    if (numbers.count == lot->gpus.count)
        return strings_join(&numbers, ",");
    error_set(err,
              "CUDA does not list the GPU that was picked; see whether CUDA programs run here");
    return NULL;
}

/* The $(...) that called us ends only when nobody has its pipe, so nothing else stays open. */
static void keep_only_claims(struct lot *lot)
{
    int null = open("/dev/null", O_RDWR), next = 0;
    for (; next <= STDERR_FILENO; next++)
        dup2(null, next);
    int above = 0;
    for (size_t i = 0; lot_claim_at(lot, i); i++)
        above = (int)larger(above, lot_claim_at(lot, i)->fd + 1);
    for (; next < above; next++) {
        bool is_claim = false;
        for (size_t i = 0; lot_claim_at(lot, i); i++)
            is_claim |= lot_claim_at(lot, i)->fd == next;
        if (!is_claim)
            close(next);
    }
    fd_close_from(above);
}

static _Noreturn void hold(struct lot *lot, const struct process *user, const char *picks_path,
                           int64_t seconds)
{
    int64_t end_ms = seconds ? monotonic_ms() + seconds * 1000 : INT64_MAX;
    prctl(PR_SET_NAME, "gpulot-holder");
    signals_reset();
    keep_only_claims(lot);
    while (process_is_alive(user) && monotonic_ms() < end_ms)
        pause_us(POLL_US);
    if (!process_is_alive(user))
        unlink(picks_path);
    _exit(EXIT_SUCCESS);
}

bool lot_holder_start(struct lot *lot, const struct process *user, const char *picks_path,
                      const char *numbers, int64_t seconds, struct error *err)
{
    for (size_t i = 0; lot_claim_at(lot, i); i++)
        claim_set_owner(lot_claim_at(lot, i), user->pid);
    signal(SIGCHLD, SIG_DFL);
    int status = 1;
    pid_t pid = fork();
    if (pid == 0) {
        /* Out of the terminal's reach before we return: a Ctrl-C need not end the script. */
        pid_t holder = setsid() >= 0 && chdir("/") == 0 ? fork() : -1;
        if (holder == 0)
            hold(lot, user, picks_path, seconds);
        if (holder > 1 && !earlier_picks_add(picks_path, numbers, holder, err)) {
            say("%s", err->message);
            kill(holder, SIGKILL);
            _exit(EXIT_FAILURE);
        }
        _exit(holder < 0);
    }
    return (pid > 0 && waitpid(pid, &status, 0) == pid && status == 0) ||
           error_set(err, "cannot start the process that holds the claim");
}
