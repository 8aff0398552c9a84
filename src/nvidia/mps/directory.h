/* The private directory of one MPS service: a control daemon and its server, for one card.
 *
 *     lock          a byte that every user of the service locks, and one for its supervisor
 *     pipe/         NVIDIA's sockets
 *     log/          what the daemon and the server print
 *     started       a supervisor has run, so there may be processes to end
 *     ready         the server takes clients
 *     failed        it never did; the file says why
 *     faulted       it takes no more jobs
 */
#pragma once

#include "base/error.h"
#include "base/text.h"

#define MPS_LOG "log/control.log"
#define MARK_STARTED "started"
#define MARK_READY "ready"
#define MARK_FAILED "failed"
#define MARK_FAULTED "faulted"

enum mps_lock {
    USERS_LOCK = 0,
    SUPERVISOR_LOCK = 2
};

/* Opens the lock file, or returns -1. Locks belong to the open file, not to the process. */
int mps_directory_open_lock(const char *directory);
/* Whether `fd` is still the directory's lock file. It is not once the directory has been
 * cleared. */
bool mps_directory_is_current(const char *directory, int fd);
/* Takes or drops a lock without waiting. `type` is F_RDLCK, F_WRLCK or F_UNLCK. */
bool mps_directory_lock(int fd, enum mps_lock which, short type);
/* Whether the lock is held through any open file other than `fd`. */
bool mps_directory_is_locked(int fd, enum mps_lock which);

/* Creates one of the MARK_* files atomically, with this text. Failures are ignored. */
void mps_directory_mark(const char *directory, const char *mark, const char *text);
bool mps_directory_has(const char *directory, const char *mark);
/* The end of the log; empty if there is none. In the foreground the control daemon writes no files,
 * and prints its own lines and the server's, which the supervisor sends to MPS_LOG. */
char *mps_directory_log(const char *directory);

/* Sets the variable by which clients find this service's daemon. */
void mps_directory_export(const char *directory, struct strings *env);
/* Kills any processes of the service, and removes the directory. The caller must hold USERS_LOCK
 * exclusively. */
void mps_directory_clear(const char *directory);
