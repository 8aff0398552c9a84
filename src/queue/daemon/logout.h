/* systemd can end all of a user's processes at logout, whatever session they are in. */
#pragma once

/* If logging out would end this process and that can be avoided, replaces the process with `argv`
 * in a systemd scope of the user's own. Returns a warning if logging out would still end it, and
 * otherwise NULL. With a NULL `argv` it only finds that out. */
const char *logout_escape(char *const *argv);
