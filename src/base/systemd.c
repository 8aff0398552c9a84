#include "base/systemd.h"

#include "base/file.h"
#include "base/process.h"

bool systemd_is_running(void)
{
    return file_exists("/run/systemd/system");
}

bool is_systemd(pid_t sender)
{
    struct process process;
    /* /proc may hide other users' processes. */
    return sender == 1 ? systemd_is_running()
                       : process_read(sender, &process) && text_equal(process.name, "systemd");
}

bool systemd_is_shutting_down(void)
{
    AUTO_FREE char *reply =
        output_of((char *[]){"systemctl", "show", "--property=SystemState", NULL});
    return text_equal(reply, "SystemState=stopping\n");
}

void systemd_add_scope_command(struct strings *line, const char *name)
{
    /* Delegation also keeps systemd from stopping the scope when one process runs out of memory. */
    strings_add_all(line,
                    (char *[]){"systemd-run", "--scope", "--quiet", "--collect",
                               "--description=gpulot's jobs", "--property=Delegate=cpu memory",
                               "--property=TasksMax=infinity", NULL});
    strings_take(line, text_format("--property=KillSignal=%d", SCOPE_STOP_SIGNAL));
    strings_take(line, text_format("--unit=%s.scope", name));
}
