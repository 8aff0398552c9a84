/* A user's own daemon and the login that starts it. systemd can end all of a user's processes at
 * logout, whatever session they are in, and at a shutdown it sends SIGHUP to those in a session. */
#pragma once

/* If this process is part of a login and the user has a systemd of their own, runs `argv` in a new
 * scope there, and does not return. */
void logout_enter_scope(char *const *argv);
/* Returns a warning if logging out would end a daemon that starts here, and otherwise NULL. */
const char *logout_warning(void);
/* Returns a warning, for the caller to free, if the user's next logout would remove the shared
 * memory of a queue that starts here; and otherwise NULL. */
char *logout_shared_memory_warning(void);
