/* What the PMI and PMIx servers have learned about a step's tasks. */
#pragma once

#include "base/memory.h"

struct mpi_world {
    int64_t size;     /* the step's number of tasks */
    int64_t members;  /* tasks that have initialised MPI and have not finalised it */
    char *abort_text; /* why the step must end, or NULL */
    int abort_status; /* from 1 to 255, once there is an `abort_text` */
};

/* Notes that the step must end. Only the first call counts. A `status` that is no failing exit
 * status becomes 1. */
void mpi_world_abort(struct mpi_world *world, int64_t status, const char *pattern, ...)
    PRINTF(3, 4);
