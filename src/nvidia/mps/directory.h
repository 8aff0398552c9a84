/* The private directory of one MPS service: a control daemon and its server, for one card.
 *
 *     lock          one byte that every user of the service shares, and one that its warden has
 *     pipe/         NVIDIA's sockets
 *     log/          what the daemon and the server print
 *     started       a warden has been here, so there may be processes to end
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

/* A description of its own, which the locks go with; or -1. */
int mps_directory_open_lock(const char *directory);
/* Whether `fd` is its lock, which it is not once the directory has been cleared. */
bool mps_directory_is_current(const char *directory, int fd);
/* Never waits. `type` is F_RDLCK or F_WRLCK. */
bool mps_directory_lock(int fd, enum mps_lock which, short type);
/* By another description than `fd`. */
bool mps_directory_is_locked(int fd, enum mps_lock which);

void mps_directory_mark(const char *directory, const char *mark, const char *text);
bool mps_directory_has(const char *directory, const char *mark);
/* The end of the log; empty if there is none. In the foreground the control daemon writes no files,
 * and prints its own lines and the server's, which the warden sends to MPS_LOG. */
char *mps_directory_log(const char *directory);

/* Sets what names this service's daemon. */
void mps_directory_export(const char *directory, struct strings *env);
/* Kills what is left of the service, and removes it. The caller has USERS_LOCK to itself. */
void mps_directory_clear(const char *directory);
