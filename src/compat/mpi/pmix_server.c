#include "compat/mpi/pmix_server.h"

#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/env.h"
#include "base/file.h"
#include "compat/mpi/pmix.h"
#include "compat/mpi/pmix_process.h"

enum {
    START_MS = 60000, /* the library may be on a slow shared file system */
    STOP_MS = 3000,
    REPORT_BYTES = 8192
};

static char *find_library(const struct strings *env)
{
    AUTO(strings) directories = {0};
    strings_split(&directories, or_empty(env_get(env, "PATH")), ":");
    FOR_EACH(directory, &directories) {
        AUTO_FREE char *launcher = path_join(*directory, "mpirun");
        AUTO_FREE char *library = path_join(*directory, "../lib/" PMIX_LIBRARY);
        if (file_exists(launcher))
            return text_copy(file_exists(library) ? library : PMIX_LIBRARY);
    }
    return text_copy(PMIX_LIBRARY);
}

/* Returns the next report, "" once the child has gone, or NULL if none comes in time. */
static char *next_report(const struct pmix_server *server, int timeout_ms)
{
    if (poll(&(struct pollfd){server->fd, POLLIN}, 1, timeout_ms) != 1)
        return NULL;
    char text[REPORT_BYTES];
    return text_slice(text, (size_t)larger(0, recv(server->fd, text, sizeof text, 0)));
}

static bool read_variables(struct pmix_server *server, struct error *err)
{
    struct strings *variables = LIST_ADD(server);
    for (;;) {
        AUTO_FREE char *report = next_report(server, START_MS);
        if (!report)
            return error_set(err, PMIX_LIBRARY " did not start within %d s", START_MS / 1000);
        if (*report == PMIX_REPORT_TASK)
            return true;
        if (*report != PMIX_REPORT_VARIABLE)
            return error_set(err, "%s", *report ? report + 1 : PMIX_LIBRARY " crashed");
        strings_add(variables, report + 1);
    }
}

static bool start_child(struct pmix_server *server, const struct pmix_step *step, struct error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_system(err, "cannot make a socket");
    if ((server->pid = fork()) == 0) {
        dup2(ends[1], STDERR_FILENO + 1);
        fd_close_from(STDERR_FILENO + 2);
        pmix_process_run(step, STDERR_FILENO + 1);
    }
    server->fd = ends[0];
    fd_close(&ends[1]);
    return server->pid > 0 || error_system(err, "cannot start a process");
}

bool pmix_server_start(struct pmix_server *server, const char *name, const struct strings *env,
                       struct error *err)
{
    const char *parent = or_empty(env_get(env, "TMPDIR"));
    server->fd = -1;
    server->directory = path_join(*parent == '/' ? parent : "/tmp", "pmix-XXXXXX");
    if (!mkdtemp(server->directory)) {
        error_system(err, "cannot make %s", server->directory);
        text_replace(&server->directory, NULL);
        return false;
    }
    AUTO_FREE char *library = find_library(env);
    struct pmix_step step = {library, server->directory, name, server->world->size};
    bool started = start_child(server, &step, err);
    for (int64_t rank = 0; started && rank < step.tasks; rank++)
        started = read_variables(server, err);
    if (!started)
        pmix_server_free(server);
    return started;
}

static void note_abort(struct mpi_world *world, const char *report)
{
    char *status;
    long rank = strtol(report, &status, 10);
    mpi_world_abort(world, strtol(status, NULL, 10), "task %ld aborted MPI", rank);
}

void pmix_server_serve(struct pmix_server *server)
{
    while (server->fd >= 0) {
        AUTO_FREE char *report = next_report(server, 0);
        if (!report)
            return;
        server->world->members += (*report == PMIX_REPORT_INIT) - (*report == PMIX_REPORT_FINALIZE);
        if (*report == PMIX_REPORT_ABORT)
            note_abort(server->world, report + 1);
        if (!*report && server->world->members)
            mpi_world_abort(server->world, EXIT_FAILURE, "its PMIx server has died");
        if (!*report)
            fd_close(&server->fd);
    }
}

static void stop_child(struct pmix_server *server)
{
    shutdown(server->fd, SHUT_WR);
    poll(&(struct pollfd){server->fd}, 1, STOP_MS); /* for the hang-up alone */
    fd_close(&server->fd);
    /* Until it is reaped, the pid is still our child's. */
    if (server->pid > 1 && waitpid(server->pid, NULL, WNOHANG) == 0) {
        kill(server->pid, SIGKILL);
        waitpid(server->pid, NULL, 0);
    }
}

void pmix_server_free(struct pmix_server *server)
{
    if (server->directory && server->fd >= 0)
        stop_child(server);
    if (server->directory)
        remove_tree(server->directory);
    free(server->directory);
    FOR_EACH(variables, server)
        strings_free(variables);
    free(server->items);
    *server = (struct pmix_server){server->world, -1};
}
