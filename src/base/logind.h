/* logind, the part of systemd that keeps track of who is logged in. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

bool logind_is_running(void);
/* Whether the user's own systemd runs from boot, and when they are not logged in. */
bool logind_user_lingers(const char *user);
/* Opens a background session for the user, and moves this process, which must be root's, into it.
 * Returns once their runtime directory is there, with a descriptor that keeps the session open; or
 * returns -1. */
int logind_open_session(uid_t uid, struct error *err);
