/* When a user's last login session ends, logind removes their runtime directory, their files in
 * /dev/shm and their SysV memory. The system daemon's jobs are in no session. So while a user has
 * jobs, a process of root's, the holder, keeps a background session open for them, as cron does.
 * Jobs are never in that session, and so stay in their cgroups.
 *
 * The daemon, the keepers and the holder can each outlive the others. They meet through locks on
 * one file for each user, under the daemon's local directory, `local`. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

#define SESSION_HOLDER_COMMAND "hold-session"

/* In the daemon: returns a descriptor that keeps the user's session from ending, or -1. */
int user_session_keep(const char *local, uid_t uid, struct error *err);
/* In the daemon, while it has that descriptor: starts a holder unless there is one. */
bool user_session_start_holder(const char *local, const char *system_dir, uid_t uid,
                               struct error *err);
/* In a keeper that is still root: returns such a descriptor, or -1 if the daemon keeps no sessions.
 * It waits for a session that is being opened, but for at most 30 seconds. */
int user_session_join(const char *local, uid_t uid);
/* In the holder, whose `fd` is from user_session_start_holder(): opens the session, and returns
 * when nothing keeps it any more. */
void user_session_hold(int fd, const char *system_dir, uid_t uid);
/* Why the user's last holder could not open a session, or NULL. It does not need root. */
char *user_session_problem(const char *system_dir, uid_t uid);
