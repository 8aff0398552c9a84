/* MPS, with a control daemon in the experiment's scratch directory. No kernel is made to fault. */

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"
#include "probe.h"

#define CONTROL "nvidia-cuda-mps-control"

enum {
    POLL_US = 20000,
    REPLY_LIMIT_MS = 5000,
};

static void answer_is_client(const char *name)
{
    int enabled = 0;
    open_context();
    NEED_CU(cuDeviceGetAttribute, &enabled, CU_DEVICE_ATTRIBUTE_MPS_ENABLED, 0);
    answer(name, "%s", enabled ? "runs under MPS" : "runs without MPS");
}

static void no_daemon(void)
{
    answer_is_client("mps.program_with_no_daemon");
}

/* The daemon's reply, or NULL if it gives none. */
static char *ask_daemon(char *command)
{
    return output_of((char *[]){"sh", "-c", "echo \"$1\" | $0", CONTROL, command, NULL});
}

static void start_daemon(void)
{
    /* The daemon looks for its server on PATH, and Debian has that in /usr/sbin. */
    AUTO_FREE char *path = text_format("%s:/usr/sbin", or_empty(getenv("PATH")));
    setenv("PATH", path, 1);
    setenv("CUDA_VISIBLE_DEVICES", card->uuid, 1);
    pid_t daemon = fork();
    if (daemon == 0) {
        int null = open("/dev/null", O_RDWR | O_CLOEXEC);
        for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
            dup2(null, fd);
        execlp(CONTROL, CONTROL, "-f", NULL);
        _exit(EXIT_FAILURE);
    }
    for (;; pause_us(POLL_US)) {
        if (daemon < 0 || waitpid(daemon, NULL, WNOHANG) != 0)
            untried(CONTROL " is not installed, or does not start");
        AUTO_FREE char *servers = ask_daemon("get_server_list");
        if (servers)
            return;
    }
}

static void become_client(void)
{
    answer_is_client("mps.program_with_daemon");
}

static int synchronize(void)
{
    return (int)CU(cuCtxSynchronize);
}

static void with_daemon(void)
{
    start_daemon();
    struct helper *client = start_helper(become_client, synchronize);
    answer_yes_no("mps.client_listed_by_nvml", process_used_mib(helper_pid(client)) >= 0);
    AUTO_FREE char *server_log = path_join(scratch_directory, "server.log");
    answer_yes_no("mps.server_log_in_foreground", file_exists(server_log));

    AUTO_FREE char *servers = ask_daemon("get_server_list");
    AUTO_FREE char *server = text_trimmed(or_empty(servers));
    AUTO_FREE char *command = text_format("terminate_client %s %d", server, helper_pid(client));
    free(ask_daemon(command));
    int result = 0;
    tell_helper(client);
    if (helper_replies(client, REPLY_LIMIT_MS, &result))
        answer("mps.call_after_terminate_client", "result %d", result);
    else
        answer("mps.call_after_terminate_client", "blocks");
    kill_and_reap(helper_pid(client));
    free(ask_daemon("quit"));
}

const struct experiment mps_experiments[] = {
    {no_daemon, {"mps.program_with_no_daemon"}},
    {with_daemon,
     {"mps.program_with_daemon", "mps.client_listed_by_nvml", "mps.server_log_in_foreground",
      "mps.call_after_terminate_client"}},
    {0},
};
