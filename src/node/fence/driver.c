/* Has the driver finish loading while it still can. */

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/node.h"
#include "base/signals.h"
#include "node/fence/fence.h"

enum {
    PATIENCE_SECONDS = 30,
    RETRY_MODESET_SECONDS = 3600
};

static bool start_cuda(char *library)
{
    unsetenv("CUDA_VISIBLE_DEVICES");
    void *cuda = dlopen(library, RTLD_NOW);
    int (*init)(unsigned) = cuda ? dlsym(cuda, "cuInit") : NULL;
    return init && init(0) == 0;
}

static bool exec_modprobe(char *program)
{
    int null = open("/dev/null", O_RDWR);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
    execve(program, (char *[]){program, "--modeset", NULL}, (char *[]){NULL});
    return false;
}

/* A failure is left for the job to meet, and to report in its own words. */
static void run_in_child(bool (*work)(char *file), char *file)
{
    pid_t pid = fork();
    if (pid == 0) {
        signals_unblock(SIGNALS(SIGALRM));
        signal(SIGALRM, SIG_DFL);
        alarm(PATIENCE_SECONDS);
        _exit(work(file) ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    while (pid > 0 && waitpid(pid, NULL, 0) < 0 && errno == EINTR)
        continue;
}

static bool failed_recently(const char *marker)
{
    struct stat status;
    return lstat(marker, &status) == 0 && status.st_uid == geteuid() &&
           llabs(wall_ms() / 1000 - status.st_mtim.tv_sec) < RETRY_MODESET_SECONDS;
}

/* Many servers lack the module, so a failure is remembered in the date of an empty file. */
static void load_modeset(const char *directory)
{
    AUTO_FREE char *node = path_join(directory, "nvidia-modeset");
    /* It shares its major number with the cards, so only opening it tells if it has a driver. */
    if (!node_is_missing(node))
        return;
    /* Where NVIDIA's own libraries look for it. */
    AUTO_FREE char *helper = path_join(directory, "../usr/bin/nvidia-modprobe");
    AUTO_FREE char *name = text_format("no-modeset-%u", geteuid());
    AUTO_FREE char *marker = node_shared_file(directory, name);
    if (access(helper, X_OK) < 0 || failed_recently(marker))
        return;
    run_in_child(exec_modprobe, helper);
    if (!node_is_missing(node))
        return;
    unlink(marker);
    fd_close(&(int){open(marker, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)});
}

void fence_load_driver(const char *directory)
{
    AUTO_FREE char *uvm = path_join(directory, "nvidia-uvm");
    if (!file_exists(uvm) || node_lacks_driver(uvm))
        run_in_child(start_cuda, "libcuda.so.1");
    load_modeset(directory);
}
