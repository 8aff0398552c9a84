#include "queue/daemon/logout.h"

#include <unistd.h>

#include "base/file.h"
#include "base/process.h"

#define SCOPE "systemd-run", "--user", "--scope", "--quiet"

static bool logind_kills(const char *user)
{
    AUTO_FREE char *reply =
        output_of((char *[]){"busctl", "get-property", "org.freedesktop.login1",
                             "/org/freedesktop/login1", "org.freedesktop.login1.Manager",
                             "KillUserProcesses", "KillOnlyUsers", "KillExcludeUsers", NULL});
    AUTO(strings) lines = {0};
    strings_split(&lines, or_empty(reply), "\n");
    if (lines.count != 3)
        return false;
    AUTO_FREE char *quoted = text_format("\"%s\"", user);
    const char *kills = lines.items[0], *only = lines.items[1], *excluded = lines.items[2];
    /* With no list of exceptions, root is one. */
    if (text_equal(excluded, "as 0") ? text_equal(user, "root") : strstr(excluded, quoted) != NULL)
        return false;
    return text_equal(only, "as 0") ? text_equal(kills, "b true") : strstr(only, quoted) != NULL;
}

static bool lingers(char *user)
{
    AUTO_FREE char *reply =
        output_of((char *[]){"loginctl", "show-user", user, "--property=Linger", NULL});
    return reply && text_after(reply, "Linger=yes");
}

/* Returns whether it would have worked, if there is no `argv`. */
static bool enter_scope(char *const *argv)
{
    AUTO_FREE char *works = output_of((char *[]){SCOPE, "true", NULL});
    AUTO(strings) line = {0};
    strings_add_all(&line, (char *[]){SCOPE, NULL});
    strings_add_all(&line, argv);
    if (works && argv)
        execvp(line.items[0], line.items);
    return works && !argv;
}

const char *logout_escape(char *const *argv)
{
    /* A desktop's terminals run under the user's own systemd, which stops at the last logout. */
    AUTO_FREE char *cgroup = file_text("/proc/self/cgroup");
    bool under_user_manager = cgroup && strstr(cgroup, "/user@");
    if (!under_user_manager && !getenv("XDG_SESSION_ID"))
        return NULL;
    AUTO_FREE char *user = name_of_user(geteuid());
    if (!under_user_manager && !logind_kills(user))
        return NULL;
    if (!lingers(user))
        return "logging out will stop the queue and its jobs, as this machine is set up; to "
               "prevent that, run `loginctl enable-linger && gpulot daemon stop` before you submit";
    return enter_scope(argv) || under_user_manager
               ? NULL
               : "logging out will stop the queue and its jobs, since "
                 "`systemd-run --user --scope` does not work here";
}
