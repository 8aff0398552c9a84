/* Makes one MPI world of a step's tasks. srun cannot know which MPI a program uses, or whether it
 * uses any, so it offers both PMI and PMIx. */
#pragma once

#include <poll.h>

#include "compat/mpi/pmi_server.h"
#include "compat/mpi/pmix_server.h"

#define MPI_TYPES "none\npmi2\npmix\n"

struct mpi {
    struct mpi_world world;
    char *name;
    bool offers_pmi;
    bool lacks_pmix; /* it was wanted, and could not be started */
    struct pmi_server pmi;
    struct pmix_server pmix;
};

/* Whether `type`, the value of --mpi, is known. NULL is the default. */
bool mpi_check_type(const char *type, struct error *err);
/* Fills in a zeroed `mpi`. Fails if `type` names PMIx and that cannot be served. */
bool mpi_start(struct mpi *mpi, const char *type, int64_t tasks, const struct strings *env,
               struct error *err);
/* Call for each rank in turn. Adds the task's variables to `env`, and sets `*fd` to a close-on-exec
 * descriptor that the task must inherit, or to -1. The caller closes it. */
bool mpi_add_task(struct mpi *mpi, int64_t rank, struct strings *env, int *fd, struct error *err);

/* mpi_watch() fills in this many entries for poll(), and mpi_serve() acts on them afterwards. */
size_t mpi_watch_count(const struct mpi *mpi);
void mpi_watch(const struct mpi *mpi, struct pollfd *watched);
void mpi_serve(struct mpi *mpi, const struct pollfd *watched);

/* Stops the servers. It may be called again. */
void mpi_free(struct mpi *mpi);
