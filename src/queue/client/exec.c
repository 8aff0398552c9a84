#include "queue/client/exec.h"

#include <unistd.h>

#include "base/clock.h"
#include "node/keeper/exec_client.h"
#include "node/keeper/exit_codes.h"

enum {
    STARTING_POLL_US = 10000,
    MOST_RANGES = 5
};

static bool find_job(struct client *client, const char *selector, struct answer *found,
                     struct error *err)
{
    AUTO(question) question = {.verb = ASK_LIST, .filter = UNFINISHED_JOBS};
    selectors_split(&question.selectors, selector);
    if (!client_ask(client, &question, found, err))
        return false;
    AUTO_FREE char *ids = id_ranges_describe(&found->ids, MOST_RANGES);
    if (found->jobs.count > 1)
        return error_set(err, "that names several jobs (%s); choose one", ids);
    if (!found->jobs.count)
        return error_set(err, "job %s has ended", selector);
    const struct job_view *job = found->jobs.items;
    if (job->uid != geteuid())
        return error_set(err, "job %s is another user's", ids);
    return job->state == JOB_RUNNING ||
           error_set(err, "job %s is not running: it is %s", ids, job_state_name(job->state));
}

int client_exec(struct client *client, const char *selector, struct exec_request *request,
                struct error *err)
{
    AUTO(answer) found = {0};
    client->runs = NAMED_RUNS;
    for (;; pause_us(STARTING_POLL_US)) {
        if (!find_job(client, selector, &found, err))
            return EXIT_KEEPER_FAILED;
        if (found.jobs.items->outcome.job_pid)
            break;
    }
    client_disconnect(client); /* or the daemon could not exit while a shell is open */
    int status = exec_in_job(&found.jobs.items->outcome, request, err);
    if (err->message)
        error_context(err, "job %s", job_id_label(found.jobs.items->id).text);
    return status;
}
