#include "cluster/ssh/ask_hosts.h"

#include <errno.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "cluster/ssh/remote.h"

/* A host that gives no report gets one that says why. */
static bool ask_host(const char *run, const char *name, const struct host_question *question,
                     struct error *err)
{
    /* The names are new each time, so no NFS client has anything cached for them. */
    AUTO_FREE char *path = text_format("%s/question-%016" PRIx64, run, random_bits());
    AUTO_FREE char *answer_path = text_format("%s" REPORT_SUFFIX, path);
    AUTO_FREE char *line = remote_line("spread-report", path);
    AUTO(host_report) report = {0};
    AUTO(error) problem = {0};
    if (!packed_write(path, host_question_fields, question, err))
        return false;
    if (!remote_run(name, line, &problem) ||
        !packed_read(answer_path, host_report_fields, &report, &problem)) {
        host_report_free(&report);
        report = (struct host_report){.problem = text_copy(problem.message)};
    }
    unlink(path);
    unlink(answer_path);
    AUTO_FREE char *kept = hashed_path(run, "host", name);
    return packed_write(kept, host_report_fields, &report, err);
}

bool ask_hosts(struct spread_progress *progress, const struct strings *withdraw, struct error *err)
{
    const char *run = progress->plan.run;
    struct host_question question = {.withdraw = withdraw ? *withdraw : (struct strings){0},
                                     .cancels = run_is_cancelled(run)};
    AUTO_FREE pid_t *children = allocate(progress->hosts.count + 1, sizeof *children);
    size_t count = 0;
    bool fine = true;
    fflush(NULL);
    FOR_EACH(host, &progress->hosts) {
        question.name = host->takes_jobs ? (char *)host->name : NULL;
        pid_t child = fork();
        if (child == 0) {
            fd_close_from(STDERR_FILENO + 1); /* so that the lock goes when we do */
            if (!ask_host(run, host->name, &question, err))
                say("%s", err->message);
            _exit(err->message ? EXIT_FAILURE : EXIT_SUCCESS);
        }
        if (child < 0)
            fine = error_system(err, "cannot start ssh");
        else
            children[count++] = child;
    }
    for (size_t i = 0; i < count; i++) {
        int status = 0;
        while (waitpid(children[i], &status, 0) < 0 && errno == EINTR)
            continue;
        if (status)
            fine = error_set(err, "cannot keep the hosts' reports in %s", run);
    }
    return fine && spread_progress_update(progress, err);
}
