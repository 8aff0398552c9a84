/* How the daemon, or a worker of `slurm pack`, hands jobs to a keeper.
 *
 * Starting a keeper costs more than starting most small jobs, so one that has finished a job offers
 * to take the next. A job is one message on their socket: the record's path, with the descriptors
 * of the record and of the claims. Descriptors in a socket keep their locks, so a job is never
 * unlocked on its way, and is unlocked if the keeper dies before it has looked. */
#pragma once

#include "node/keeper/record.h"

/* Where a keeper finds its end of the socket. */
enum {
    HANDOVER_FD = 3
};

/* The socket for a keeper that is about to be started. */
struct keeper_channel {
    int ours, theirs;
};

/* Makes a socket pair and sends the first job into it. Whatever the result, free `channel`. */
bool keeper_channel_open(struct keeper_channel *channel, const char *record_path, int record_fd,
                         struct lot *lot, struct error *err);
void keeper_channel_free(struct keeper_channel *channel);

/* Sends a job to a keeper, without blocking. The caller still has to close its own descriptors. */
bool handover_send(int socket, const char *record_path, int record_fd, struct lot *lot);
/* Whether the keeper has reported that its job is over. False if it has died. Never blocks. */
bool handover_keeper_is_free(int socket);

/* The keeper's main function: runs each job that arrives. Returns when the other end is closed, or
 * after a job that leaves this process unfit for another. SIGTERM ends a job as `cancelled`. */
bool handover_serve(int socket, struct error *err);
