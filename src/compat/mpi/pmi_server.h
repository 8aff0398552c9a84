/* A server for versions 1 and 2 of PMI, through which the tasks of MPICH, Intel MPI and MVAPICH
 * find each other. It is a table of keys and values, and a barrier. Each task inherits one end of a
 * socket pair, whose number is in PMI_FD. */
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "compat/mpi/world.h"

struct pmi_client {
    int fd;
    int version;
    bool is_member;
    struct buffer input;
    struct strings waiting; /* the request that cannot be answered yet, if any */
};

struct pmi_server {
    struct mpi_world *world;
    const char *name;          /* of the world */
    LIST(struct pmi_client);   /* by rank */
    struct strings values;     /* KEY=VALUE */
    struct strings attributes; /* version 2's second table, for the tasks of one node */
};

/* Adds the task with the next rank. Returns the descriptor for it to inherit, or -1. */
int pmi_server_add_client(struct pmi_server *server, struct error *err);
/* Reads what the task has sent, and answers what can be answered. Never blocks. */
void pmi_server_serve(struct pmi_server *server, struct pmi_client *client);
void pmi_server_free(struct pmi_server *server);
