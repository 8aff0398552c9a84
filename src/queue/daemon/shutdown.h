/* When the machine shuts down, or systemd stops the scope that the daemon is in, the daemon starts
 * no more jobs and ends those that run. It answers until they have ended, since a job may ask to be
 * requeued, and it stores how they ended. */
#pragma once

#include <sys/signalfd.h>

#include "queue/daemon/queue.h"

struct shutdown {
    int64_t deadline_ms; /* for its jobs to end; 0 until it has begun */
};

/* Begins the shutdown if that is what the signal means. Returns whether the signal instead asks the
 * daemon to exit at once, and leave its jobs running. */
bool shutdown_take_signal(struct shutdown *shutdown, struct queue *queue,
                          const struct signalfd_siginfo *info);
/* Whether it has begun, and its jobs have ended or cannot be killed. */
bool shutdown_is_over(const struct shutdown *shutdown, const struct queue *queue);
