#include "compat/commands/other_job.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/file.h"
#include "node/keeper/runs.h"
#include "queue/client/exec.h"

static bool means_run(struct client *client, int64_t id)
{
    AUTO(runs) runs = {0};
    AUTO(answer) queued = {0};
    AUTO(error) ignored = {0};
    struct question find = {.verb = ASK_FIND,
                            .ids = {&(struct id_range){id, id}, 1},
                            .filter = UNFINISHED_JOBS,
                            .scope = OWN_JOBS};
    runs_read_started(client->machine.home.local, &runs);
    FOR_EACH(run, &runs)
        if (run->outcome.keeper_pid == id)
            return !client_ask(client, &find, &queued, &ignored) || !queued.ids.count;
    return false;
}

int rerun_in_job(int64_t id, char **argv, struct error *err)
{
    AUTO(client) client = {0};
    AUTO(exec_request) request = {.directory = get_current_dir_name()};
    AUTO_FREE char *srun = path_of_private_file("job-bin/srun", err);
    if (!srun || !client_open(&client, err))
        return EXIT_FAILURE;
    strings_add(&request.argv, srun);
    strings_add_all(&request.argv, argv);
    FOR_EACH(variable, &client.machine.env)
        if (!text_after(*variable, "SLURM_")) /* which describe the job that we may be in */
            strings_add(&request.variables, *variable);
    AUTO_FREE char *selector =
        text_format("%s%" PRId64, means_run(&client, id) ? RUN_ID_PREFIX : "", id);
    int status = client_exec(&client, selector, &request, err);
    return err->message ? EXIT_FAILURE : status;
}
