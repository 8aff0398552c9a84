#include "queue/daemon/system_scope.h"

#include <errno.h>
#include <spawn.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/process.h"
#include "base/systemd.h"
#include "node/keeper/job_cgroups.h"
#include "queue/daemon/unit_holder.h"

/* Sets the scope's directories, and returns true, if systemd has it running. */
static bool find_scope(struct system_scope *scope)
{
    AUTO_FREE char *unit = text_format("%s.scope", scope->name);
    AUTO_FREE char *reply = output_of(
        (char *[]){"systemctl", "show", "--property=ActiveState,ControlGroup", unit, NULL});
    AUTO(strings) lines = {0};
    strings_split(&lines, or_empty(reply), "\n");
    FOR_EACH(line, &lines) {
        const char *path = text_after(*line, "ControlGroup=/");
        if (path && strings_contain(&lines, "ActiveState=active")) {
            text_replace(&scope->directory, path_join(CGROUP_TOP, path));
            text_replace(&scope->keepers, path_join(scope->directory, "keepers"));
            return true;
        }
    }
    return false;
}

/* Units stop in the reverse of this order. Mounts are named one by one, because no target waits for
 * those that are `nofail` or mounted on demand. */
static void add_ordering(struct strings *line)
{
    strings_add(line, "--property=Before=gpulot.service");
    strings_add(line, "--property=After=remote-fs.target network.target network-online.target "
                      "nss-user-lookup.target autofs.service");
    AUTO_FREE char *listing = output_of(
        (char *[]){"systemctl", "list-unit-files", "--no-legend", "--full", "*.mount", NULL});
    AUTO(strings) rows = {0};
    strings_split(&rows, or_empty(listing), "\n");
    FOR_EACH(row, &rows) {
        AUTO(buffer) option = {0};
        buffer_add_text(&option, "--property=After=");
        /* systemd-run would drop a single backslash. */
        for (const char *at = *row; *at && *at != ' '; at++)
            buffer_add(&option, *at == '\\' ? "\\\\" : at, *at == '\\' ? 2 : 1);
        strings_take(line, buffer_take(&option));
    }
}

/* Runs `line` with the holder's command added. Returns the pid once that runs, or else 0. */
static pid_t start_holder(struct system_scope *scope, struct strings *line, struct error *err)
{
    int ends[2] = {-1, -1};
    pid_t pid = 0;
    strings_take(line, path_of_program());
    strings_add(line, UNIT_HOLDER_COMMAND);
    fd_close(&scope->holder);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0) {
        posix_spawn_file_actions_t actions;
        posix_spawn_file_actions_init(&actions);
        posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
        posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
        errno = posix_spawnp(&pid, line->items[0], &actions, NULL, line->items, environ);
        posix_spawn_file_actions_destroy(&actions);
    }
    scope->holder = ends[0];
    if (!pid)
        error_system(err, "cannot run %s", line->items[0]);
    fd_close(&ends[1]);
    if (pid && read(scope->holder, &(char){0}, 1) != 1)
        return error_set(err, "%s could not make %s.scope", line->items[0], scope->name);
    return pid;
}

/* A cgroup that has limited children can have no processes of its own. */
static bool move_to_keepers(const struct system_scope *scope, pid_t pid, struct error *err)
{
    return pid && make_directories(scope->keepers, 0755, err) &&
           cgroup_add_process(scope->keepers, pid, err);
}

bool system_scope_open(struct system_scope *scope, const char *name, struct error *err)
{
    if (!scope->name)
        *scope = (struct system_scope){text_copy(name), .holder = -1};
    AUTO(strings) plain = {0};
    AUTO(error) ignored = {0};
    /* Its last job may end while we join it. */
    if (find_scope(scope) &&
        move_to_keepers(scope, start_holder(scope, &plain, &ignored), &ignored) &&
        find_scope(scope))
        return true;
    AUTO(strings) line = {0};
    systemd_add_scope_command(&line, scope->name);
    strings_add_all(&line,
                    (char *[]){"--slice=gpulot.slice", "--property=RefuseManualStop=yes", NULL});
    add_ordering(&line);
    pid_t holder = start_holder(scope, &line, err);
    if (holder && !find_scope(scope))
        return error_set(err, "systemctl does not show %s.scope as active", scope->name);
    return move_to_keepers(scope, holder, err);
}

void system_scope_free(struct system_scope *scope)
{
    if (scope->name)
        fd_close(&scope->holder);
    free(scope->name);
    free(scope->directory);
    free(scope->keepers);
    *scope = (struct system_scope){0};
}
