/* gpulot daemon: status, start, stop, enable, disable and system. */

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "node/keeper/restart_daemon.h"
#include "queue/daemon/daemon.h"
#include "ui/cli/commands.h"
#include "ui/cli/json.h"
#include "ui/cli/user_unit.h"

enum {
    EXIT_NOT_RUNNING = 3 /* as for init scripts */,
    SETTLE_TRIES = 500,
    SETTLE_US = 10000
};

/* A daemon that holds its lock may still be starting or exiting, and so not be listening. Wait
 * until it listens or has gone. */
static bool find_daemon(struct client *client)
{
    for (int tries = 0; tries < SETTLE_TRIES && !client_find_daemon(client); tries++) {
        if (!daemon_is_running(client->machine.home.local))
            break;
        pause_us(SETTLE_US);
    }
    return client->connected;
}

static int print_status(const struct client *client, int64_t pid, bool json)
{
    const struct machine *machine = &client->machine;
    const char *state = client->uses_system ? machine->settings.system_dir : machine->home.state;
    AUTO_FREE char *safe = text_printable(state);
    if (json)
        json_print(json_pack("{sb so so}", "running", pid != 0, "pid", integer_if(pid, pid),
                             "directory", json_text(state)));
    else if (pid)
        printf("running as process %" PRId64 ", with its queue in %s\n", pid, safe);
    else
        printf("not running; its queue is in %s\n", safe);
    return pid || json ? EXIT_SUCCESS : EXIT_NOT_RUNNING;
}

static int manage_daemon(const struct arguments *arguments, struct error *err)
{
    const char *action = arguments->operands.count ? arguments->operands.items[0] : "status";
    bool start = text_equal(action, "start"), stop = text_equal(action, "stop");
    if (arguments->operands.count == 1 && text_equal(action, "system"))
        return daemon_serve_system(err) ? EXIT_SUCCESS : EXIT_FAILURE;
    bool enable = text_equal(action, "enable"), disable = text_equal(action, "disable");
    if (arguments->operands.count > 1 ||
        !(start || stop || enable || disable || text_equal(action, "status")))
        return usage_error(err,
                           "daemon takes one of status, start, stop, enable, disable and system");
    AUTO(client) client = {0};
    if (enable || disable)
        return client_open(&client, err) &&
                       (enable ? user_unit_enable(&client, err) : user_unit_disable(&client, err))
                   ? EXIT_SUCCESS
                   : EXIT_FAILURE;
    AUTO(answer) answer = {0};
    struct question question = {.verb = stop ? ASK_STOP : ASK_STATUS};
    if (!client_open(&client, err) ||
        ((start || find_daemon(&client)) && !client_ask(&client, &question, &answer, err)))
        return EXIT_FAILURE;
    if (!stop)
        return print_status(&client, answer.pid, argument(arguments, "json"));
    client_await_exit(&client);
    if (!sampler_open(&client.machine.sampler, client.machine.sampler_path, err))
        return EXIT_FAILURE;
    sampler_stop(&client.machine.sampler);
    return forbid_restart(client.machine.home.local, err) ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command daemon_command = {
    .name = "daemon",
    .usage = "daemon status [--json]\ndaemon start\ndaemon stop\ndaemon enable\ndaemon "
             "disable\ndaemon system",
    .summary = "Check, start or stop the process that manages your queue",
    .details =
        "The daemon starts on first use and exits when idle. Stopping it kills no jobs: running\n"
        "jobs continue, and waiting jobs start after the next command that uses the queue.\n\n"
        "`daemon enable` has systemd start it at boot too, and `daemon disable` undoes that.\n\n"
        "`daemon system`, run by root, serves all users in the foreground; see gpulot.service.",
    .example = "gpulot daemon status --json",
    .flags = {json_flags},
    .run = manage_daemon,
};
