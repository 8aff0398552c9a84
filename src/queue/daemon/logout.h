/* systemd can end all of a user's processes at logout, whatever session they are in. */
#pragma once

/* Where that would happen and can be avoided, replaces this process with `argv` in a scope of the
 * user's own. Returns a warning if it would still happen, and otherwise NULL. With no `argv`
 * it only finds that out. */
const char *logout_escape(char *const *argv);
