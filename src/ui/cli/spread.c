/* gpulot spread, which runs a batch on several hosts, and the commands that it runs itself. */

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"
#include "cluster/ssh/ask_hosts.h"
#include "cluster/ssh/dispatcher.h"
#include "cluster/ssh/host_answer.h"
#include "cluster/ssh/host_job.h"
#include "cluster/ssh/read_jobs.h"
#include "cluster/ssh/remote.h"
#include "cluster/ssh/start.h"
#include "core/job/options.h"
#include "queue/daemon/logout.h"
#include "ui/cli/commands.h"
#include "ui/cli/spread_status.h"

enum {
    LOCK_FD = 3,
    POLL_US = 100000
};

static const struct flag flags[] = {
    {"hosts", "HOSTS", "the hosts, as ssh knows them, with commas between; may be repeated"},
    {"from", "FILE", "a job for each line of FILE (- for standard input), run by /bin/sh -c"},
    {"dir", "DIR", "where the batch is kept, shared by all hosts (default: gpulot-spread)"},
    {"no-wait", NULL, "return once the batch has been started"},
    {"assume-ended", "HOST", "run the unknown jobs of HOST again: you know that they have ended"},
    {"status", NULL, "show the batch's progress, and start nothing"},
    {"cancel", NULL, "start no more jobs of the batch, and end those that run"},
    {"json", NULL, "print JSON"},
    {0},
};

static const char *directory_of(const struct arguments *arguments)
{
    const char *given = argument(arguments, "dir");
    return given ? given : "gpulot-spread";
}

/* The options that a later command needs in order to find this batch. */
static char *directory_option(const struct arguments *arguments)
{
    AUTO_FREE char *word = text_shell_word(directory_of(arguments));
    return argument(arguments, "dir") ? text_format(" --dir %s", word) : text_copy("");
}

static bool read_options(const struct arguments *arguments, struct spread_plan *plan,
                         struct strings *ended_hosts, struct error *err)
{
    AUTO(job_spec) checked = {.request = request_unset()};
    if (!apply_job_flags(arguments, &checked, err))
        return false;
    FOR_EACH(given, arguments) {
        const char *name = given->flag->name;
        if (job_option_exists(name))
            strings_take(&plan->options, text_format("%s=%s", name, or_empty(given->value)));
        else if (text_equal(name, "assume-ended"))
            strings_split(ended_hosts, given->value, ",");
        else if (text_equal(name, "hosts") && !remote_hosts_parse(given->value, &plan->hosts, err))
            return false;
    }
    AUTO(buffer) choices = {0};
    pack(spread_plan_fields, plan, &choices);
    plan->digest = (int64_t)text_hash(choices.data, choices.size);
    plan->ignores_scheduler = argument(arguments, "ignore-scheduler") != NULL;
    return true;
}

static bool read_jobs(const struct arguments *arguments, struct job_reader *reader,
                      struct error *err)
{
    struct spread_plan *plan = reader->plan;
    strings_add_all(&plan->env, environ);
    plan->umask = umask(0);
    umask((mode_t)plan->umask);
    if (!(plan->directory = get_current_dir_name()))
        return error_system(err, "cannot find the current directory");
    FOR_EACH(path, &arguments->operands)
        if (!job_reader_add_script(reader, *path, err))
            return false;
    FOR_EACH(given, arguments)
        if (text_equal(given->flag->name, "from") &&
            !job_reader_add_commands(reader, given->value, err))
            return false;
    AUTO(answer) notes = {0};
    sbatch_notes(&reader->notes, &notes.notes);
    say_notes(&notes);
    return true;
}

/* Sets `*is_owner` if no run goes on. While another command prepares one, it waits. */
static bool take_or_join(int lock, bool *is_owner, struct error *err)
{
    while (!(*is_owner = spread_lock_take(lock, LOCK_OWNER, err)) && !err->message &&
           !spread_lock_is_held(lock, LOCK_RUNNING))
        pause_us(POLL_US);
    return !err->message;
}

static void warn_of_logout(const struct spread_progress *progress)
{
    if (logout_warning())
        say("as this machine is set up, no more jobs will start once you log out; to prevent "
            "that, run `loginctl enable-linger` before you spread a batch");
    FOR_EACH(host, &progress->hosts) {
        if (host->report.problem)
            continue;
        if (remote_needs_login_session(host->name))
            say("%s accepts only a key from your ssh agent, so no more jobs will start once the "
                "agent is gone; to prevent that, make a key here with `ssh-keygen`, and run "
                "`ssh-copy-id %s`",
                host->name, host->name);
        break;
    }
}

static bool start_run(const struct arguments *arguments, struct spread_progress *progress,
                      const char *directory, int lock, struct error *err)
{
    const int64_t *counts = progress->counts;
    char *run = progress->plan.run;
    if (!latest_run_set(directory, run, err))
        return false;
    int64_t left = counts[SPREAD_WAITING] + counts[SPREAD_QUEUED] + counts[SPREAD_RUNNING];
    if (counts[SPREAD_DONE] == (int64_t)progress->jobs.count)
        say("nothing to do; to run the jobs again, give another --dir");
    if (!left)
        return true;
    if (!spread_lock_take(lock, LOCK_RUNNING, err) ||
        !spawn_detached((char *[]){"gpulot", "spread-dispatch", run, NULL}, environ, lock, err))
        return false;
    AUTO_FREE char *option = directory_option(arguments);
    AUTO_FREE char *before = text_format(" (%" PRId64 " done already)", counts[SPREAD_DONE]);
    say("spreading %" PRId64 " job%s%s; this goes on after Ctrl-C or a logout, and `gpulot spread "
        "--status%s` shows it",
        left, plural(left), counts[SPREAD_DONE] ? before : "", option);
    warn_of_logout(progress);
    return true;
}

static bool join_run(const struct arguments *arguments, const struct spread_plan *wanted,
                     const char *directory, struct error *err)
{
    AUTO(spread_plan) running = {0};
    AUTO_FREE char *run = latest_run(directory, err);
    AUTO_FREE char *option = directory_option(arguments);
    if (!run || !spread_plan_read(&running, run, err))
        return false;
    if (running.digest != wanted->digest || argument(arguments, "assume-ended"))
        return error_set(
            err,
            "a batch with other jobs, hosts or options is running in %s; wait for it, "
            "end it with `gpulot spread --cancel%s`, or give other jobs their own --dir",
            directory_of(arguments), option);
    say("this batch is running already, so nothing more was started");
    return true;
}

/* Returns once the batch runs in the background, whoever started it, or has nothing to run. */
static bool start_or_join(const struct arguments *arguments, struct spread_progress *progress,
                          const struct strings *ended_hosts, struct strings *said,
                          struct error *err)
{
    AUTO(job_reader) reader = {&progress->plan};
    if (!read_jobs(arguments, &reader, err) || !remote_check_tools(err))
        return false;
    progress->list = reader.jobs;
    reader.jobs = (struct spread_jobs){0};
    AUTO_FREE char *directory = path_join(progress->plan.directory, directory_of(arguments));
    AUTO_CLOSE int lock =
        spread_directory_make(directory, err) ? spread_lock_open(directory, err) : -1;
    bool is_owner;
    if (lock < 0 || !take_or_join(lock, &is_owner, err))
        return false;
    if (!is_owner)
        return join_run(arguments, &progress->plan, directory, err);
    bool is_prepared = spread_prepare(progress, directory, &reader.sources, ended_hosts, err);
    spread_say_problems(progress, said);
    if (is_prepared && spread_check_hosts(progress, err))
        return start_run(arguments, progress, directory, lock, err);
    remove_tree(progress->plan.run);
    return false;
}

/* Opens the last run, and returns a descriptor of its lock, or -1. */
static int open_latest(const struct arguments *arguments, struct spread_progress *progress,
                       struct error *err)
{
    AUTO_FREE char *here = get_current_dir_name();
    AUTO_FREE char *directory = path_join(or_empty(here), directory_of(arguments));
    AUTO_FREE char *run = latest_run(directory, err);
    return run && spread_progress_open(progress, run, err) ? spread_lock_open(directory, err) : -1;
}

static int run_batch(const struct arguments *arguments, struct error *err)
{
    AUTO(spread_progress) planned = {0};
    AUTO(strings) ended_hosts = {0};
    AUTO(strings) said = {0};
    if (!read_options(arguments, &planned.plan, &ended_hosts, err))
        return EXIT_USAGE;
    if (!start_or_join(arguments, &planned, &ended_hosts, &said, err))
        return EXIT_FAILURE;
    if (argument(arguments, "no-wait"))
        return EXIT_SUCCESS;
    AUTO(spread_progress) progress = {0};
    AUTO_CLOSE int lock = open_latest(arguments, &progress, err);
    if (lock < 0 || !spread_follow(&progress, lock, &said, err))
        return EXIT_FAILURE;
    spread_print(&progress, false, argument(arguments, "json"));
    return progress.counts[SPREAD_DONE] == (int64_t)progress.jobs.count ? EXIT_SUCCESS
                                                                        : EXIT_FAILURE;
}

static int64_t count_on_hosts(const struct spread_progress *progress)
{
    const int64_t *counts = progress->counts;
    return counts[SPREAD_QUEUED] + counts[SPREAD_RUNNING] + counts[SPREAD_UNKNOWN];
}

static int show_or_cancel(const struct arguments *arguments, bool cancels, struct error *err)
{
    AUTO(spread_progress) progress = {0};
    AUTO_CLOSE int lock = open_latest(arguments, &progress, err);
    if (lock < 0)
        return EXIT_FAILURE;
    AUTO_FREE char *cancel_path = path_join(progress.plan.run, "cancel");
    if (cancels && !file_write(cancel_path, "", 0, 0600, err))
        return EXIT_FAILURE;
    while (cancels && spread_lock_is_held(lock, LOCK_RUNNING))
        pause_us(POLL_US);
    /* With no dispatcher, the hosts' last reports may be old. */
    bool is_running = spread_lock_is_held(lock, LOCK_RUNNING);
    if (!is_running && (cancels || count_on_hosts(&progress)) && !ask_hosts(&progress, NULL, err))
        return EXIT_FAILURE;
    spread_print(&progress, is_running, argument(arguments, "json"));
    if (cancels && count_on_hosts(&progress))
        error_set(err, "some jobs may still be running; cancel again once their hosts answer");
    return err->message ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int spread(const struct arguments *arguments, struct error *err)
{
    signal(SIGCHLD, SIG_DFL);
    int sources = !!arguments->operands.count + !!argument(arguments, "from");
    bool cancels = argument(arguments, "cancel");
    if (cancels || argument(arguments, "status"))
        return show_or_cancel(arguments, cancels, err);
    if (sources != 1 || !argument(arguments, "hosts"))
        return usage_error(err, "spread needs --hosts, and either scripts or --from FILE: gpulot "
                                "spread --hosts a,b,c --gpu-mem 2G jobs/*.sbatch");
    return run_batch(arguments, err);
}

static int dispatch_run(const struct arguments *arguments, struct error *err)
{
    const struct strings *operands = &arguments->operands;
    if (!operands->count || fcntl(LOCK_FD, F_GETFD) < 0)
        return usage_error(err, "only `gpulot spread` runs this command");
    char *run = operands->items[0];
    AUTO_FREE char *program = path_of_program();
    if (operands->count == 1)
        logout_enter_scope((char *[]){program, "spread-dispatch", run, "escaped", NULL});
    fcntl(LOCK_FD, F_SETFD, FD_CLOEXEC);
    AUTO_FREE char *directory = path_directory(run);
    AUTO_FREE char *log_path = path_join(directory, "messages");
    AUTO_CLOSE int log = open(log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (log >= 0)
        dup2(log, STDERR_FILENO);
    if (dispatcher_run(run, err))
        return EXIT_SUCCESS;
    AUTO_FREE char *path = path_join(run, "gave-up");
    AUTO_FREE char *cause = text_format("%s; see %s", err->message, log_path);
    AUTO(error) ignored = {0};
    file_write(path, cause, strlen(cause), 0600, &ignored);
    return EXIT_FAILURE;
}

static int report_on_host(const struct arguments *arguments, struct error *err)
{
    if (arguments->operands.count != 1)
        return usage_error(err, "only `gpulot spread` runs this command");
    return host_answer(arguments->operands.items[0], err) ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run_job(const struct arguments *arguments, struct error *err)
{
    if (arguments->operands.count != 2)
        return usage_error(err, "only `gpulot spread` runs this command");
    return host_job_run(arguments->operands.items[0], arguments->operands.items[1], err);
}

const struct command spread_command = {
    .name = "spread",
    .usage = "spread --hosts HOSTS [OPTION...] SCRIPT...\n"
             "spread --hosts HOSTS [OPTION...] --from FILE\n"
             "spread --status | --cancel",
    .summary = "Run a batch on several machines, over ssh",
    .details =
        "The hosts need ssh keys, gpulot and this directory. GNU parallel hands out the jobs,\n"
        "and each gets its lot in its host's queue. The batch goes on after a logout. Running\n"
        "it again runs only the jobs that are unfinished or failed.",
    .example = "gpulot spread --hosts a,b,c --gpu-mem 2G jobs/*.sbatch",
    .flags = {flags, lot_flags, start_flags, queue_flags},
    .run = spread,
};

const struct command spread_dispatch_command = {
    .name = "spread-dispatch", .usage = "spread-dispatch RUN [escaped]", .run = dispatch_run};
const struct command spread_report_command = {
    .name = "spread-report", .usage = "spread-report QUESTION", .run = report_on_host};
const struct command spread_job_command = {
    .name = "spread-job", .usage = "spread-job RUN JOB", .run = run_job};
