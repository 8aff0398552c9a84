#include "cluster/slurm/step/step.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/signals.h"
#include "cluster/slurm/step/job_directory.h"
#include "cluster/slurm/step/watch.h"

enum {
    RESTART_PAUSE_US = 100000
};

/* Slurm's commands are in the bin beside slurmstepd's sbin, which need not be on slurmd's PATH. */
static void find_slurm_commands(const struct step_facts *step)
{
    AUTO_FREE char *link = text_format("/proc/%" PRId64 "/exe", step->stepd);
    AUTO_FREE char *program = realpath(link, NULL);
    AUTO_FREE char *sbin = path_directory(program ? program : "/usr/sbin/slurmstepd");
    const char *path = getenv("PATH");
    AUTO_FREE char *longer = text_format("%s/../bin:%s", sbin, path ? path : "/usr/bin:/bin");
    setenv("PATH", longer, 1);
}

static bool prepare(struct step_keeper *keeper, struct error *err)
{
    const struct step_facts *step = &keeper->step;
    if (step->version != STEP_PROTOCOL_VERSION)
        return error_set(err, "the plugin and the program are of different versions of gpulot");
    if (!plugin_options_parse(step->options.items, step->options.count, &keeper->options, err))
        return error_context(err, "plugstack.conf");
    find_slurm_commands(step);
    /* slurmd's variables, and never the job's. */
    AUTO(strings) env = {0};
    strings_add_all(&env, environ);
    return settings_load(&keeper->settings, &env, err) && setup_step(keeper, err);
}

/* The job can write to the count file, so root must not read it. */
static bool become_user(const struct step_facts *step, struct error *err)
{
    AUTO_FREE gid_t *groups = allocate(step->groups.count + 1, sizeof *groups);
    for (size_t i = 0; i < step->groups.count; i++)
        groups[i] = (gid_t)strtoul(step->groups.items[i], NULL, 10);
    return geteuid() == step->uid ||
           (setgroups(step->groups.count, groups) == 0 && setgid((gid_t)step->gid) == 0 &&
            setuid((uid_t)step->uid) == 0) ||
           error_system(err, "cannot become user %" PRId64, step->uid);
}

static void refuse(const struct error *why)
{
    step_message_send(STEP_SOCKET_FD, step_setup_fields,
                      &(struct step_setup){.message = why->message});
}

/* One for the whole job if it has a share, and otherwise one for each step. The hash tells apart
 * the nodes and clusters that may be on one host. */
static char *job_directory_path(const struct step_keeper *keeper)
{
    const struct step_facts *step = &keeper->step;
    AUTO_FREE char *key =
        text_format("%s %s %" PRId64 " %" PRId64, or_empty(getenv("SLURM_CONF")),
                    grant_node(&step->env), step->uid, keeper->grant.shards ? 0 : step->stepd);
    return text_format("%s/" JOB_DIRECTORY_PREFIX "%" PRId64 "-%016" PRIx64, keeper->root_dir,
                       step->job_id, text_hash(key, strlen(key)));
}

/* The watchdog runs as the job's user, so a script's `kill -9 -1` reaches it. This process keeps
 * slurmd's rights, restarts the watchdog, and cleans up at the end. */
static bool supervise_watchdog(struct step_keeper *keeper, struct error *err)
{
    if (!keeper->root_dir && !(keeper->root_dir = job_directory_root(keeper->options.state, err)))
        return false;
    job_directory_sweep(keeper->root_dir);
    AUTO_FREE char *job_dir = job_directory_path(keeper);
    int held = job_directory_enter(job_dir, (uid_t)keeper->step.uid, (gid_t)keeper->step.gid, err);
    if (held < 0)
        return false;
    for (bool is_restart = false;; is_restart = true) {
        pid_t pid = fork();
        if (pid == 0) {
            if (become_user(&keeper->step, err))
                watch_step(keeper, job_dir, is_restart);
            else
                refuse(err);
            _exit(EXIT_SUCCESS);
        }
        int status = 0;
        while (pid > 0 && waitpid(pid, &status, 0) < 0 && errno == EINTR)
            continue;
        if (pid > 0 ? !WIFSIGNALED(status) : !is_restart)
            break;
        pause_us(RESTART_PAUSE_US);
    }
    close(held);
    job_directory_sweep(keeper->root_dir);
    return true;
}

static void step_keeper_free(struct step_keeper *keeper)
{
    step_facts_free(&keeper->step);
    settings_free(&keeper->settings);
    grant_free(&keeper->grant);
    site_free(&keeper->site);
    step_setup_free(&keeper->step_setup);
    free(keeper->root_dir);
}

bool step_keep(struct error *err)
{
    struct stat status;
    if (fstat(STEP_SOCKET_FD, &status) < 0 || !S_ISSOCK(status.st_mode))
        return error_set(err, "only the SPANK plugin starts this keeper");
    /* Slurm may take every descendant of slurmstepd for one of the job's processes. */
    pid_t pid = fork();
    if (pid != 0)
        return pid > 0 || error_system(err, "cannot fork");
    setsid();
    signals_reset();
    umask(022);
    fd_close_from(STEP_SOCKET_FD + 1);
    fcntl(STEP_SOCKET_FD, F_SETFD, FD_CLOEXEC);

    AUTO(step_keeper) keeper = {0};
    AUTO(error) failure = {0};
    if (!step_message_receive(STEP_SOCKET_FD, step_facts_fields, &keeper.step, &failure) ||
        !prepare(&keeper, &failure) ||
        (keeper.step_setup.watched && !supervise_watchdog(&keeper, &failure))) {
        refuse(&failure);
    } else if (!keeper.step_setup.watched) {
        setup_variables(&keeper, NULL);
        step_message_send(STEP_SOCKET_FD, step_setup_fields, &keeper.step_setup);
    }
    return true;
}
