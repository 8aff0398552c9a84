#include "nvidia/mps/control.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/env.h"
#include "base/file.h"
#include "base/signals.h"

enum {
    PATIENCE_SECONDS = 5,
    LONGEST_ANSWER_BYTES = 1 << 16
};

static const char *search_path(const struct strings *env)
{
    const char *search = env_get(env, "PATH");
    return search ? search : "/usr/bin:/bin";
}

static char *find_program(const char *name, const struct strings *directories)
{
    FOR_EACH(directory, directories) {
        AUTO_FREE char *path = path_join(*directory, name);
        struct stat status;
        if (*path == '/' && access(path, X_OK) == 0 && stat(path, &status) == 0 &&
            S_ISREG(status.st_mode))
            return text_copy(path);
    }
    return NULL;
}

static char *find_control(const struct strings *env)
{
    AUTO(strings) directories = {0};
    strings_split(&directories, search_path(env), ":");
    return find_program(MPS_CONTROL, &directories);
}

/* The one that was installed with the control program comes first, since their versions must match.
 */
static char *find_server(const char *control, const struct strings *env)
{
    AUTO(strings) directories = {0};
    AUTO_FREE char *real = realpath(control, NULL);
    AUTO_FREE char *bin = path_directory(real ? real : control);
    AUTO_FREE char *prefix = path_directory(bin);
    strings_add(&directories, bin);
    strings_take(&directories, path_join(prefix, "sbin"));
    strings_split(&directories, search_path(env), ":");
    strings_add(&directories, "/usr/sbin");
    return find_program(MPS_SERVER, &directories);
}

char *mps_probe(const struct strings *env, struct error *err)
{
    AUTO_FREE char *control = find_control(env);
    AUTO_FREE char *server = control ? find_server(control, env) : NULL;
    if (!server)
        error_set(err,
                  "MPS is not installed (there is no %s); it comes with the driver, in "
                  "nvidia-compute-utils-VERSION on Ubuntu and nvidia-cuda-mps on Debian",
                  control ? MPS_SERVER " on PATH or in /usr/sbin" : MPS_CONTROL " on PATH");
    return server ? text_copy(control) : NULL;
}

void mps_add_server_to_path(struct strings *env)
{
    AUTO_FREE char *control = find_control(env);
    AUTO_FREE char *server = control ? find_server(control, env) : NULL;
    AUTO_FREE char *directory = server ? path_directory(server) : NULL;
    AUTO_FREE char *search = text_copy(search_path(env));
    if (directory)
        env_setf(env, "PATH", "%s:%s", directory, search);
}

/* The alarm outlasts the exec, so a daemon that hangs holds nobody up. */
static _Noreturn void become_command(char *program, const struct strings *env, int from, int to)
{
    signals_reset();
    setpgid(0, 0); /* out of reach of Ctrl-C */
    dup2(from, STDIN_FILENO);
    dup2(to, STDOUT_FILENO);
    dup2(to, STDERR_FILENO);
    fd_close_from(STDERR_FILENO + 1);
    alarm(PATIENCE_SECONDS);
    execve(program, (char *[]){program, NULL}, env->items);
    _exit(EXIT_FAILURE);
}

char *mps_command(const struct strings *env, const char *pattern, ...)
{
    AUTO(error) ignored = {0};
    AUTO_FREE char *program = find_control(env);
    AUTO_FREE char *command = FORMAT_ARGUMENTS(pattern);
    AUTO_FREE char *line = text_format("%s\n", command);
    int input[2] = {-1, -1}, output[2] = {-1, -1}, status = 0;
    bool ready = program && pipe2(input, O_CLOEXEC) == 0 && pipe2(output, O_CLOEXEC) == 0 &&
                 fd_write_all(input[1], line, strlen(line));
    fd_close(&input[1]);
    pid_t pid = ready ? fork() : -1;
    if (pid == 0)
        become_command(program, env, input[0], output[1]);
    fd_close(&input[0]);
    fd_close(&output[1]);
    AUTO(buffer) answer = {0};
    bool complete = pid > 0 && fd_read_all(output[0], LONGEST_ANSWER_BYTES, &answer, &ignored);
    fd_close(&output[0]);
    return pid > 0 && waitpid(pid, &status, 0) == pid && status == 0 && complete
               ? buffer_take(&answer)
               : NULL;
}

void mps_read_pids(const char *answer, struct strings *pids)
{
    AUTO(strings) lines = {0};
    strings_split(&lines, or_empty(answer), "\r\n");
    FOR_EACH(line, &lines) {
        AUTO_FREE char *word = text_trimmed(*line);
        if (text_to_integer(word, 2, INT32_MAX, &(int64_t){0}))
            strings_add(pids, word);
    }
}
