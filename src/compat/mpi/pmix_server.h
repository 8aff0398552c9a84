/* A PMIx server, through which the tasks of Open MPI find each other. The protocol is private to
 * libpmix, so the machine's own copy of that library serves it, in a child process. */
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "compat/mpi/world.h"

struct pmix_server {
    struct mpi_world *world;
    int fd; /* to the child, or -1 */
    pid_t pid;
    char *directory;
    LIST(struct strings); /* by rank: the variables that lead a task to the server */
};

/* Starts the child and waits until it is ready. Only `world` must be set. The library is the one
 * that was installed with the first mpirun on the PATH of `env`, or else the loader's. */
bool pmix_server_start(struct pmix_server *server, const char *name, const struct strings *env,
                       struct error *err);
/* Notes in the world what the child has reported. Never blocks. */
void pmix_server_serve(struct pmix_server *server);
/* Stops the child, and removes its files. */
void pmix_server_free(struct pmix_server *server);
