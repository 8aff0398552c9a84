/* gpulot logs: what a job has written. */

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/file.h"
#include "base/terminal.h"
#include "queue/client/log.h"
#include "ui/cli/commands.h"
#include "ui/cli/labelled_logs.h"

enum {
    FOLLOW_MS = 100
};

static const struct flag flags[] = {
    {"follow", NULL, "keep printing until the jobs have finished", 'f'},
    {"stderr", NULL, "print the error log, if the job has a separate one"},
    {0},
};

/* Prints the log from `*offset` on. Control sequences are removed only for a terminal. */
static bool print_more(const struct job_view *job, bool errors, bool is_last, off_t *offset,
                       struct error *err)
{
    off_t size;
    AUTO_CLOSE int fd = log_open(job, errors, &size, err);
    if (fd < 0)
        return false;
    if (size < *offset) /* a new attempt has truncated the log */
        *offset = 0;
    bool sanitizes = isatty(STDOUT_FILENO);
    char chunk[65536];
    for (ssize_t got = size ? sizeof chunk : 0; got == sizeof chunk;) {
        if ((got = pread(fd, chunk, sizeof chunk, *offset)) < 0)
            return error_system(err, "%s", log_path(job, errors));
        AUTO(buffer) sanitized = {0};
        size_t taken = (size_t)got;
        if (sanitizes)
            taken = terminal_sanitize(chunk, taken, is_last && taken < sizeof chunk, &sanitized);
        if (!fd_write_all(STDOUT_FILENO, sanitizes ? sanitized.data : chunk,
                          sanitizes ? sanitized.size : taken))
            return error_system(err, "cannot write the output");
        *offset += (off_t)taken;
    }
    return true;
}

static bool print_log(struct client *client, struct question *question, bool follow, bool errors,
                      struct error *err)
{
    AUTO(answer) answer = {0};
    AUTO(answer) counts = {0};
    for (off_t offset = 0; find_one_job(client, question, &answer, err);) {
        const struct job_view *job = answer.jobs.items;
        if (!job->output)
            return error_set(err, "job %" PRId64 " is another user's", job->id);
        bool is_last = !follow || job_has_finished(job->state);
        if (log_has_begun(job) && !print_more(job, errors, is_last, &offset, err))
            return job->reason && err->number == ENOENT
                       ? error_set(err, "job %" PRId64 " has no log: %s", job->id, job->reason)
                       : false;
        if (is_last) {
            if (text_equal(job->reason, POWER_CUT_REASON))
                say("job %" PRId64 ": %s", job->id, job->reason);
            if (!job->attempt)
                say("job %" PRId64 " has not started", job->id);
            else if (job->error && !errors)
                say("its errors are in %s, which --stderr prints", job->error);
            return true;
        }
        if (!question->ids.count)
            id_ranges_add(&question->ids, job->id, job->id);
        if (!client_await(client, &question->ids, FOLLOW_MS, &counts, err))
            return false;
    }
    return false;
}

static int logs(const struct arguments *arguments, struct error *err)
{
    if (!names_jobs(arguments))
        return usage_error(err, "logs needs a job's id or name");
    AUTO(client) client = {0};
    AUTO(question) question = {.verb = ASK_FIND, .latest_of_name = true};
    AUTO(answer) found = {0};
    select_operands(arguments, &question);
    if (!client_open(&client, err) || !select_where(arguments, &client, &question, err) ||
        !client_ask(&client, &question, &found, err))
        return EXIT_FAILURE;
    bool follow = argument(arguments, "follow"), errors = argument(arguments, "stderr");
    bool printed = id_ranges_size(&found.ids) > 1
                       ? print_labelled_logs(&client, &found.ids, follow, errors, err)
                       : print_log(&client, &question, follow, errors, err);
    return printed ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command logs_command = {
    .name = "logs",
    .usage = "logs [OPTION...] ID...",
    .summary = "Print the output of jobs",
    .details =
        "On a terminal, colours and other control sequences are removed. A pipe gets every byte.\n"
        "With several jobs, each line begins with its job's id and values.\n\n" IDS_HELP,
    .example = "gpulot logs -f 17\ngpulot logs --where lr=1e-3 | grep accuracy",
    .flags = {flags, where_flags},
    .run = logs,
};
