#include "node/keeper/exec_server.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/env.h"
#include "base/file.h"
#include "base/signals.h"
#include "base/socket.h"
#include "node/keeper/child.h"
#include "node/keeper/exec_request.h"
#include "node/keeper/exit_codes.h"
#include "node/keeper/job_processes.h"
#include "node/keeper/time_warning.h"

#define SERVER_NAME "gpulot-exec"
#define WARNING_SIGNAL SIGALRM

static void add_variables(const struct exec_request *request, struct strings *env)
{
    FOR_EACH(assignment, &request->variables) {
        AUTO_FREE char *name = text_slice(*assignment, strcspn(*assignment, "="));
        if (!env_get(env, name))
            env_assign(env, *assignment);
    }
    if (request->terminal_type)
        env_set(env, "TERM", request->terminal_type);
    if (request->directory)
        env_set(env, "PWD", request->directory);
}

/* Returns only if it fails, with the exit code to use. */
static int become_program(struct keeper *keeper, const struct exec_request *request, const int *fds,
                          int error_pipe, struct error *err)
{
    bool is_ready = setsid() >= 0;
    for (int fd = 0; fd < STANDARD_FDS; fd++)
        is_ready = is_ready && dup2(fds[fd], fd) == fd;
    if (!is_ready || (request->has_terminal && ioctl(STDIN_FILENO, TIOCSCTTY, 0) < 0)) {
        error_system(err, "cannot give the command its input and output");
        return EXIT_KEEPER_FAILED;
    }
    if (request->directory && chdir(request->directory) < 0) {
        error_system(err, "cannot enter %s", request->directory);
        return EXIT_KEEPER_FAILED;
    }
    add_variables(request, &keeper->job_env);
    return child_exec_another(keeper, request->argv.items, error_pipe, err);
}

/* Returns the program's status from waitpid(). An interactive shell ignores SIGTERM, so the end of
 * the job, like that of the asker, hangs up on it. */
static int await_program(const struct keeper *keeper, pid_t program, int socket, int terminal)
{
    sigset_t handled = SIGNALS(SIGCHLD, SIGTERM, WARNING_SIGNAL);
    AUTO_CLOSE int signals = signalfd(-1, &handled, SFD_CLOEXEC);
    struct pollfd events[] = {{socket, POLLIN}, {signals, POLLIN}};
    int status = 0;
    while (waitpid(program, &status, signals < 0 ? 0 : WNOHANG) == 0) {
        struct signalfd_siginfo info = {0};
        unsigned char asked = 0;
        poll(events, COUNT(events), -1);
        if (events[0].revents && read(socket, &asked, 1) != 1) {
            events[0].fd = -1;
            asked = SIGHUP;
        }
        if (events[1].revents && read(signals, &info, sizeof info) > 0 && terminal >= 0) {
            if (info.ssi_signo == SIGTERM)
                asked = SIGHUP;
            else if (info.ssi_signo == WARNING_SIGNAL && info.ssi_code == SI_QUEUE)
                time_warning_print(keeper, terminal, info.ssi_int);
        }
        if (asked && program > 1) /* it has not been reaped, so the group is still its own */
            kill(-program, asked);
    }
    return status;
}

static bool run_program(struct keeper *keeper, const struct exec_request *request, const int *fds,
                        int socket, struct exec_reply *reply, struct error *err)
{
    int ends[2] = {-1, -1};
    pid_t program = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (program < 0)
        return error_system(err, "cannot start the command");
    if (program == 0) {
        int code = become_program(keeper, request, fds, ends[1], err);
        fd_write_all(ends[1], err->message, strlen(err->message));
        _exit(code);
    }
    close(ends[1]);
    AUTO(buffer) complaint = {0};
    fd_read_all(ends[0], (size_t)1 << 20, &complaint, err);
    int status = await_program(keeper, program, socket, request->has_terminal ? fds[0] : -1);
    reply->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    reply->exit_code = reply->signal ? 128 + reply->signal : WEXITSTATUS(status);
    return !complaint.size || error_set(err, "%s", complaint.data);
}

static void serve(struct keeper *keeper, int socket, const char *refusal)
{
    AUTO(exec_request) request = {0};
    AUTO(exec_reply) reply = {EXIT_KEEPER_FAILED};
    AUTO(error) err = {0};
    int fds[STANDARD_FDS];
    if (exec_request_receive(socket, &request, fds, &err)) {
        if (request.job_pid != keeper->outcome->job_pid ||
            request.job_born != keeper->outcome->job_born)
            error_set(&err, "it has ended");
        else if (refusal)
            error_set(&err, "%s", refusal);
        else
            run_program(keeper, &request, fds, socket, &reply, &err);
    }
    reply.error = text_copy(err.message);
    AUTO(buffer) bytes = {0};
    pack(exec_reply_fields, &reply, &bytes);
    buffer_add(&bytes, "", 1); /* so that a reply of all zeros differs from none */
    fd_write_all(socket, bytes.data, bytes.size);
}

void exec_server_take_signal(struct keeper *keeper, const siginfo_t *info, const char *refusal)
{
    pid_t keeper_pid = getpid();
    keeper->has_served_exec |= info->si_code == SI_QUEUE;
    /* If the fork fails, the asker signals again. */
    if (info->si_code != SI_QUEUE || fork() != 0)
        return;
    /* It shares the keeper's lock on the record, by which others know that the keeper lives. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, SERVER_NAME);
    int socket = getppid() == keeper_pid ? exec_socket_connect(info->si_value.sival_int) : -1;
    if (socket >= 0 && socket_peer(socket).uid == geteuid())
        serve(keeper, socket, refusal);
    _exit(EXIT_SUCCESS);
}

void exec_server_warn(const struct keeper *keeper, int64_t seconds_left)
{
    AUTO(processes) job = {0};
    if (!keeper->has_served_exec || !job_processes_list(keeper, &job))
        return;
    FOR_EACH(process, &job)
        if (process->parent == getpid() && text_equal(process->name, SERVER_NAME))
            sigqueue(process->pid, WARNING_SIGNAL, (union sigval){.sival_int = (int)seconds_left});
}
