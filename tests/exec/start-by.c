/* Starts a program through one function of the C library, and exits as it did.
 *
 *     start-by FUNCTION ENVIRONMENT PATH ARGUMENT
 *
 * FUNCTION is one of the exec family, posix_spawn, posix_spawnp, system or popen. It may also be
 * "vfork", which calls execve 200 times after vfork while other threads use malloc, and fails if
 * that leaves a mapping or a descriptor behind.
 *
 * ENVIRONMENT is "kept", "cleared", "crowded" (cleared, and then 20,000 other variables) or
 * NAME=VALUE. */

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CROWD = 20000,
    EXIT_BROKEN = 99
};

static void prepare_environment(char *how)
{
    static char assignments[CROWD][16], *crowd[CROWD + 1];
    if (strchr(how, '='))
        putenv(how);
    else if (strcmp(how, "kept") != 0)
        clearenv();
    for (int i = 0; strcmp(how, "crowded") == 0 && i < CROWD; i++) {
        snprintf(assignments[i], sizeof assignments[i], "V%d=1", i);
        crowd[i] = assignments[i];
        environ = crowd;
    }
}

static int exit_code(int status)
{
    return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_BROKEN;
}

static int await(pid_t pid)
{
    int status;
    return waitpid(pid, &status, 0) == pid ? exit_code(status) : EXIT_BROKEN;
}

static int by_shell(bool piped, char *const argv[])
{
    char command[4096], line[4096];
    snprintf(command, sizeof command, "%s %s", argv[0], argv[1]);
    // NOLINTBEGIN(cert-env33-c)
    if (!piped)
        return exit_code(system(command));
    FILE *stream = popen(command, "r");
    // NOLINTEND(cert-env33-c)
    while (stream && fgets(line, sizeof line, stream))
        fputs(line, stdout);
    return stream ? exit_code(pclose(stream)) : EXIT_BROKEN;
}

static void *use_malloc(void *stop)
{
    while (!*(_Atomic bool *)stop) {
        void *volatile memory = malloc(100);
        free(memory);
        usleep(50);
    }
    return NULL;
}

/* How many files are mapped, plus the lowest free descriptor. */
static int resources(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    int count = fileno(maps);
    for (char line[4096]; fgets(line, sizeof line, maps);)
        count += strchr(line, '/') != NULL;
    fclose(maps);
    return count;
}

static __attribute__((noinline)) int after_vfork(char *const argv[])
{
    // NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
    pid_t pid = vfork();
    if (pid == 0) {
        execve(argv[0], argv, environ);
        _exit(EXIT_BROKEN);
    }
    // NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
    return await(pid);
}

static int by_vfork(char *const argv[])
{
    static _Atomic bool stop;
    pthread_t threads[2];
    int before = resources(), code = 0;
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, use_malloc, (void *)&stop);
    for (int round = 0; round < 200 && !code; round++)
        code = after_vfork(argv);
    stop = true;
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    return resources() == before && !getenv("LD_PRELOAD") ? code : EXIT_BROKEN;
}

int main(int argc, char **argv)
{
    if (argc != 5)
        return EXIT_BROKEN;
    prepare_environment(argv[2]);
    char **command = argv + 3;
    const char *path = command[0];
    pid_t pid;
#define IS(name) (strcmp(argv[1], name) == 0)
    if (IS("system") || IS("popen"))
        return by_shell(IS("popen"), command);
    if (IS("vfork"))
        return by_vfork(command);
    if (IS("posix_spawn") || IS("posix_spawnp")) {
        char *none[] = {NULL};
        errno = (IS("posix_spawn") ? posix_spawn : posix_spawnp)(&pid, path, NULL, NULL, command,
                                                                 environ ? environ : none);
        if (!errno)
            return await(pid);
    } else if (IS("execve")) {
        execve(path, command, environ);
    } else if (IS("execv")) {
        execv(path, command);
    } else if (IS("execvp")) {
        execvp(path, command);
    } else if (IS("execvpe")) {
        execvpe(path, command, environ);
    } else if (IS("execl")) {
        execl(path, path, command[1], NULL);
    } else if (IS("execlp")) {
        execlp(path, path, command[1], NULL);
    } else if (IS("execle")) {
        execle(path, path, command[1], NULL, environ);
    } else if (IS("fexecve")) {
        fexecve(open(path, O_RDONLY), command, environ ? environ : (char *[]){NULL});
#if defined(__GLIBC_MINOR__) && __GLIBC_MINOR__ >= 34
    } else if (IS("execveat")) {
        execveat(AT_FDCWD, path, command, environ, 0);
#endif
    }
    perror(argv[1]);
    return EXIT_BROKEN;
}
