#include "compat/commands/tasks.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/env.h"
#include "base/file.h"
#include "base/process.h"
#include "base/signals.h"
#include "compat/commands/multi_prog.h"
#include "compat/commands/programs.h"
#include "compat/commands/streams.h"
#include "node/watchdog/bypass.h"

enum {
    GRACE_MS = 30000, /* from TERM to KILL */
    SIGNALLED = 128
};

#define NEVER INT64_MAX

struct crew {
    const struct slurm_settings *settings;
    const struct step *step;
    char *const *command;
    const struct record *record;
    const struct strings *env;
    struct job_identity job;
    struct buffer programs; /* the file of --multi-prog */
    struct streams streams;
    LIST(pid_t); /* by rank; 0 once reaped */
    int64_t running;
    int status;
    int64_t deadline_ms; /* on job_clock_ms() */
    bool ending;
    bool warned;
    bool kill_on_bad_exit;
};

static void crew_free(struct crew *crew)
{
    streams_free(&crew->streams);
    buffer_free(&crew->programs);
    free(crew->items);
}

/* A clock that stops while the job is suspended. */
static int64_t job_clock_ms(void)
{
    AUTO(outcome) outcome = {0};
    record_read_outcome(or_empty(getenv(RECORD_VARIABLE)), &outcome);
    return monotonic_ms() - suspension_total_ms(&outcome.suspension, wall_ms());
}

static struct job_identity identity_of(const struct strings *env)
{
    return (struct job_identity){
        .id = env_number(env, "SLURM_JOB_ID", 0),
        .array_id = env_number(env, "SLURM_ARRAY_JOB_ID", 0),
        .array_index = env_number(env, "SLURM_ARRAY_TASK_ID", 0),
        .attempt = env_number(env, "SLURM_RESTART_COUNT", 0) + 1,
        .name = env_get(env, "SLURM_JOB_NAME"),
        .user = env_get(env, "SLURM_JOB_USER"),
        .host = env_get(env, "SLURM_JOB_NODELIST"),
    };
}

/* As in Slurm, a task that cannot start exits with errno. */
static _Noreturn void become_task(const struct crew *crew, int64_t task, char *const *argv,
                                  const int fds[3], pid_t srun)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != srun)
        _exit(EXIT_FAILURE);
    signals_reset();
    for (int stream = 0; stream < 3; stream++)
        dup2(fds[stream], stream);
    struct strings env = *crew->env; /* this process's own copy, since the fork */
    step_task_environment(crew->step, task, &env);
    env_set_number(&env, "SLURM_TASK_PID", getpid());
    const char *directory = setting_text(crew->settings, SET_CHDIR);
    bool entered = !directory || chdir(directory) == 0;
    if (entered) {
        environ = env.items;
        watchdog_bypass_cap(false); /* --export may have changed LD_PRELOAD */
        execvp(argv[0], argv);
    }
    int failure = errno;
    slurm_say("error: cannot %s %s: %s", entered ? "run" : "enter", entered ? argv[0] : directory,
              strerror(failure));
    _exit(failure);
}

static bool command_of(const struct crew *crew, int64_t task, struct strings *argv,
                       struct error *err)
{
    bool multiple = setting(crew->settings, SET_MULTI_PROG);
    if (multiple && !multi_prog_command(or_empty(crew->programs.data), task, argv, err))
        return error_context(err, "%s", crew->command[0]);
    strings_add_all(argv, crew->command + multiple);
    return true;
}

/* Checks the whole --multi-prog file before any task starts. */
static bool read_programs(struct crew *crew, struct error *err)
{
    if (!setting(crew->settings, SET_MULTI_PROG))
        return true;
    if (!file_read(crew->command[0], LARGEST_SCRIPT_BYTES, &crew->programs, err))
        return false;
    normalize_line_ends(&crew->programs);
    for (int64_t task = 0; task < crew->step->tasks; task++) {
        AUTO(strings) argv = {0};
        if (!command_of(crew, task, &argv, err))
            return false;
    }
    return true;
}

static bool start_task(struct crew *crew, int64_t task, struct error *err)
{
    AUTO(strings) argv = {0};
    int fds[3] = {-1, -1, -1};
    pid_t srun = getpid(), pid = -1;
    if (command_of(crew, task, &argv, err) && streams_open(&crew->streams, task, fds, err) &&
        (pid = fork()) < 0)
        error_system(err, "cannot start task %" PRId64, task);
    if (pid == 0)
        become_task(crew, task, argv.items, fds, srun);
    for (int stream = 0; stream < 3; stream++)
        fd_close(&fds[stream]);
    if (pid < 0)
        return false;
    *LIST_ADD(crew) = pid;
    crew->running++;
    return true;
}

/* A pid that has not been reaped is still our child's. */
static void signal_tasks(const struct crew *crew, int signal)
{
    FOR_EACH(pid, crew)
        if (*pid > 1)
            kill(*pid, signal);
}

static void end_step(struct crew *crew, const char *why)
{
    if (!crew->ending)
        slurm_say("error: ending step %" PRId64 ".%" PRId64 ": %s", crew->job.id, crew->step->id,
                  why);
    int signal = crew->ending ? SIGKILL : SIGTERM;
    if (signal_descendants(signal) == SIGNAL_INCOMPLETE)
        signal_tasks(crew, signal); /* which needs no descriptor */
    crew->ending = true;
    crew->deadline_ms = job_clock_ms() + GRACE_MS;
}

static void record_exit(struct crew *crew, int64_t task, int status)
{
    int code = WIFSIGNALED(status) ? SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
    const char *host = or_empty(crew->job.host);
    if (WIFSIGNALED(status))
        slurm_say("error: %s: task %" PRId64 ": %s", host, task, strsignal(WTERMSIG(status)));
    else if (code)
        slurm_say("error: %s: task %" PRId64 ": Exited with exit code %d", host, task, code);
    crew->status = (int)larger(crew->status, code);
    crew->items[task] = 0;
    crew->running--;
    int64_t wait_seconds = setting_number(crew->settings, SET_WAIT_FOR_TASKS, 0);
    if (wait_seconds && !crew->ending)
        crew->deadline_ms = smaller(crew->deadline_ms, job_clock_ms() + wait_seconds * 1000);
}

static void reap(struct crew *crew)
{
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
        FOR_EACH(task, crew)
            if (*task == pid)
                record_exit(crew, task - crew->items, status);
    if (crew->status && crew->running && crew->kill_on_bad_exit && !crew->ending)
        end_step(crew, "a task failed");
}

/* Avoids signalling a task twice. The terminal signals the tasks itself, and so does the keeper
 * when it ends a queued job. The keeper's earlier --signal warning goes only to srun. */
static bool is_for_tasks(struct crew *crew, const struct signalfd_siginfo *info)
{
    const struct launch *launch = &crew->record->launch;
    if (info->ssi_code == SI_KERNEL || info->ssi_pid == (uint32_t)getpid() /* SIGPIPE */)
        return false;
    if (!launch->id || info->ssi_pid != crew->record->outcome.keeper_pid ||
        info->ssi_signo != SIGTERM)
        return true;
    bool warns = launch->spec.warning.signal == SIGTERM && !crew->warned;
    crew->warned = true;
    return warns;
}

static void take_signal(struct crew *crew, int signals)
{
    struct signalfd_siginfo info;
    if (read(signals, &info, sizeof info) != sizeof info)
        return;
    if (info.ssi_signo == SIGCHLD)
        reap(crew);
    else if (is_for_tasks(crew, &info))
        signal_tasks(crew, (int)info.ssi_signo);
}

static void supervise(struct crew *crew, int signals)
{
    size_t count = crew->streams.relays.count;
    AUTO_FREE struct pollfd *watched = allocate(count + 1, sizeof *watched);
    while (crew->running) {
        for (size_t i = 0; i < count; i++)
            watched[i] = (struct pollfd){crew->streams.relays.items[i].from, POLLIN};
        watched[count] = (struct pollfd){signals, POLLIN};
        int64_t left_ms = crew->deadline_ms == NEVER ? NEVER : crew->deadline_ms - job_clock_ms();
        if (left_ms <= 0)
            end_step(crew, "its time is up");
        else
            poll(watched, count + 1, (int)smaller(left_ms, INT32_MAX));
        for (size_t i = 0; i < count; i++)
            if (watched[i].revents)
                streams_relay(&crew->streams, &crew->streams.relays.items[i]);
        if (watched[count].revents)
            take_signal(crew, signals);
    }
}

static void end_leftovers(void)
{
    enum signal_result result;
    while (waitpid(-1, NULL, WNOHANG) >= 0 &&
           (result = signal_descendants(SIGKILL)) != SIGNAL_REACHED_NONE)
        if (result == SIGNAL_SENT)
            wait(NULL);
}

/* Catches every signal except the job-control stops, so that Ctrl-Z still works. */
static int catch_signals(void)
{
    sigset_t caught;
    sigfillset(&caught);
    sigdelset(&caught, SIGTSTP);
    sigdelset(&caught, SIGTTIN);
    sigdelset(&caught, SIGTTOU);
    signal(SIGCHLD, SIG_DFL);
    signals_block(caught);
    return signalfd(-1, &caught, SFD_CLOEXEC);
}

static void read_options(struct crew *crew)
{
    const struct slurm_settings *settings = crew->settings;
    const char *mode = setting_text(settings, SET_OPEN_MODE);
    const struct given *kill_option = setting(settings, SET_KILL_ON_BAD_EXIT);
    int64_t limit_seconds = setting_number(settings, SET_TIME, 0);
    crew->job = identity_of(crew->env);
    crew->streams = (struct streams){
        settings,
        &crew->job,
        crew->step,
        .append = strspn(mode ? mode : or_empty(env_get(crew->env, "SLURM_OPEN_MODE")), "aA") ||
                  (!mode && crew->job.attempt > 1),
        .label = setting(settings, SET_LABEL) || env_number(crew->env, "SLURM_LABELIO", 0),
    };
    crew->kill_on_bad_exit = kill_option ? !text_equal(kill_option->value, "0")
                                         : env_number(crew->env, "SLURM_KILL_BAD_EXIT", 0) > 0;
    crew->deadline_ms = limit_seconds ? job_clock_ms() + limit_seconds * 1000 : NEVER;
}

int tasks_run(const struct slurm_settings *settings, const struct step *step, char *const *command,
              const struct record *record, const struct strings *env, struct error *err)
{
    AUTO(crew) crew = {settings, step, command, record, env};
    read_options(&crew);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    AUTO_CLOSE int signals = catch_signals();
    bool started =
        (signals >= 0 || error_system(err, "cannot catch signals")) && read_programs(&crew, err);
    for (int64_t task = 0; started && task < step->tasks; task++)
        started = start_task(&crew, task, err);
    if (started) {
        streams_feed(&crew.streams);
        supervise(&crew, signals);
    }
    end_leftovers();
    return started ? crew.status : EXIT_FAILURE;
}
