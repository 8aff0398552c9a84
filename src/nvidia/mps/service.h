/* A job's use of MPS. Each user has a service for each card, whose server sees that card alone: it
 * leads no client past the fence, and a fault on one card spares the others.
 *
 * A server that has had a fault refuses clients until all its old ones have gone, and may never be
 * well again. So it gets no more jobs, and the next job starts another service. */
#pragma once

#include "base/process.h"

/* Zeroed, the job does not use MPS. */
struct mps {
    char *directory;
    int lock_fd;
    struct strings env; /* for commands */
};

struct mps_options {
    const char *local_dir;     /* the user's own */
    const char *uuid, *node;   /* of the card */
    const char *scope;         /* jobs share a service only if this is the same; may be NULL */
    const struct strings *env; /* for the service, if it has to be started */
};

/* Joins the card's service, starting it if need be, and waits until it takes clients. A pending
 * SIGINT or SIGTERM ends the wait. */
bool mps_join(struct mps *mps, const struct mps_options *options, struct error *err);
/* Sets what makes a program its client. */
void mps_export(const struct mps *mps, struct strings *env);
/* Stops the GPU work of those processes that are clients. A client that dies with work under way
 * can hang or corrupt the others. */
void mps_stop_clients(const struct mps *mps, const struct processes *processes);
/* Whether a fault, or the death of the service, has ended its clients' work. */
bool mps_has_faulted(const struct mps *mps);
void mps_leave(struct mps *mps);
