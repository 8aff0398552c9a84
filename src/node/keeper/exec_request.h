/* How a command asks a keeper to start another program in its job.
 *
 * The command listens on a socket with a random name, and sends the keeper that name's number with
 * a signal. So a job pays nothing until someone asks. The keeper connects, and each side checks who
 * the other is. The command sends the request, and later one byte for each signal to pass on. The
 * keeper replies when the program has ended. */
#pragma once

#include "base/file.h"
#include "base/serialize.h"

struct exec_request {
    struct strings argv;
    char *directory;          /* NULL for the job's */
    struct strings variables; /* NAME=VALUE: added to the job's environment, where it has none */
    /* exec_in_job() sets the rest. */
    int64_t job_pid, job_born; /* the job that is meant, since a keeper may go on to another */
    int64_t has_terminal;      /* its standard input is a new terminal, which it is to control */
    char *terminal_type;       /* TERM */
};

struct exec_reply {
    int64_t exit_code, signal;
    char *error; /* why the program did not start, or NULL */
};

extern const struct field exec_request_fields[], exec_reply_fields[];

void exec_request_free(struct exec_request *request);
void exec_reply_free(struct exec_reply *reply);

/* Each returns a socket, or -1 with errno. */
int exec_socket_listen(int number);
int exec_socket_connect(int number);

/* Sends the request with the program's standard descriptors. */
bool exec_request_send(int socket, const struct exec_request *request, const int fds[STANDARD_FDS],
                       struct error *err);
/* Fills a zeroed `request`, and `fds`. */
bool exec_request_receive(int socket, struct exec_request *request, int fds[STANDARD_FDS],
                          struct error *err);
