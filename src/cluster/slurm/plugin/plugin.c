/* The SPANK plugin. In slurmstepd it starts the step's keeper (cluster/slurm/step/step.h) and
 * applies the setup that it returns to each task: the fence while the task is still root, and then
 * the variables.
 *
 * Slurm drains a node when most hooks fail, so none of these ever does. An error is kept until each
 * task has its standard error, where the task prints it and exits. */

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <slurm/slurm.h>
#include <slurm/spank.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/env.h"
#include "base/file.h"
#include "cluster/slurm/config/plugin_program.h"
#include "cluster/slurm/plugin/option.h"
#include "cluster/slurm/step/messages.h"
#include "node/fence/fence.h"
#include "node/machine/scheduler.h"
#include "nvidia/names.h"

SPANK_PLUGIN(gpulot, 1)

enum {
    EXIT_REFUSED = 125,
    SETUP_TIMEOUT_SECONDS = 120,
    REPLY_TIMEOUT_SECONDS = 5,
};

/* Slurm gives the hooks no context, and each step has its own slurmstepd. */
static struct {
    int keeper; /* a socket, while the step is watched */
    uint32_t job_id;
    int64_t serial; /* of the last message to the keeper */
    struct step_setup step_setup;
    struct error failure;
} state = {.keeper = -1}; // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

static bool start_keeper(struct error *err)
{
    Dl_info plugin = {0};
    if (!dladdr(&state, &plugin))
        return error_set(err, "cannot find where the plugin is installed");
    AUTO_FREE char *program = plugin_program_path(plugin.dli_fname);
    if (!plugin_program_is_safe(program, err))
        return false;
    int fds[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds) < 0)
        return error_system(err, "cannot make a socket");
    state.keeper = fds[0];
    AUTO_CLOSE int low = fds[1];
    AUTO_CLOSE int theirs = fcntl(low, F_DUPFD_CLOEXEC, STEP_SOCKET_FD + 1);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, theirs, STEP_SOCKET_FD);
    for (int fd = 0; fd < STEP_SOCKET_FD; fd++)
        posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    pid_t pid;
    int failure = posix_spawn(&pid, program, &actions, NULL,
                              (char *[]){"gpulot", "slurm", "keeper", NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    errno = failure;
    if (failure)
        return error_system(err, "cannot run %s", program);
    while (waitpid(pid, NULL, 0) < 0 && errno == EINTR) /* it goes on in a child */
        continue;
    return true;
}

static bool ask_keeper(const struct step_facts *step, int seconds, struct step_setup *step_setup,
                       struct error *err)
{
    struct timeval timeout = {seconds};
    setsockopt(state.keeper, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    setsockopt(state.keeper, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    step_message_send(state.keeper, step_facts_fields, step);
    while (step_message_receive(state.keeper, step_setup_fields, step_setup, err)) {
        /* A question that was repeated may be answered twice, and both may have news. */
        if (step_setup->serial == step->serial || (step_setup->serial && step_setup->message))
            return true;
        if (!step_setup->serial) /* the watchdog was restarted, and may have lost the question */
            step_message_send(state.keeper, step_facts_fields, step);
        step_setup_free(step_setup);
        *step_setup = (struct step_setup){0};
    }
    return error_context(err, "gpulot's keeper failed");
}

static bool describe_step(spank_t spank, struct step_facts *step, struct error *err)
{
    uid_t uid;
    gid_t gid, *groups;
    int group_count;
    char **env;
    if (spank_get_item(spank, S_JOB_ID, &state.job_id) || spank_get_item(spank, S_JOB_UID, &uid) ||
        spank_get_item(spank, S_JOB_GID, &gid) || spank_get_item(spank, S_JOB_ENV, &env) ||
        spank_get_item(spank, S_JOB_SUPPLEMENTARY_GIDS, &groups, &group_count))
        return error_set(err, "Slurm does not describe the job");
    step->version = STEP_PROTOCOL_VERSION;
    step->job_id = state.job_id;
    step->stepd = getpid();
    step->uid = uid;
    step->gid = gid;
    for (int i = 0; i < group_count; i++)
        strings_take(&step->groups, text_format("%u", groups[i]));
    strings_add_all(&step->env, env);
    step->gpu_mem = text_copy(gpu_mem_given());
    return true;
}

/* Waits until the keeper has left the step's cgroup, which Slurm is about to remove. */
static void stop_keeper(void)
{
    struct timeval timeout = {REPLY_TIMEOUT_SECONDS};
    if (state.keeper >= 0 && shutdown(state.keeper, SHUT_WR) == 0 &&
        setsockopt(state.keeper, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0)
        while (recv(state.keeper, &(char){0}, 1, 0) > 0)
            continue;
    fd_close(&state.keeper);
}

int slurm_spank_init(spank_t spank, int count, char **words)
{
    gpu_mem_register(spank, count, words);
    return 0;
}

int slurm_spank_init_post_opt(spank_t spank, int count, char **words)
{
    uint32_t id = 0;
    gpu_mem_end_component();
    /* The extern step runs none of the user's programs. */
    if (spank_remote(spank) != 1 ||
        (spank_get_item(spank, S_JOB_STEPID, &id) == ESPANK_SUCCESS && id == SLURM_EXTERN_CONT))
        return 0;
    AUTO(step_facts) step = {.has_all = id == SLURM_BATCH_SCRIPT || id == SLURM_INTERACTIVE_STEP};
    for (int i = 0; i < count; i++)
        strings_add(&step.options, words[i]);
    if (describe_step(spank, &step, &state.failure) && start_keeper(&state.failure) &&
        ask_keeper(&step, SETUP_TIMEOUT_SECONDS, &state.step_setup, &state.failure) &&
        state.step_setup.message)
        error_set(&state.failure, "%s", state.step_setup.message);
    if (state.failure.message) {
        AUTO_FREE char *safe = text_printable(state.failure.message);
        slurm_error("gpulot: job %u cannot start: %s", state.job_id, safe); /* in slurmd's log */
    }
    if (state.failure.message || !state.step_setup.watched)
        stop_keeper();
    return 0;
}

int slurm_spank_task_init_privileged(spank_t spank, int count, char **words)
{
    (void)spank, (void)count, (void)words;
    if (!state.failure.message)
        fence_enter((enum fence_level)state.step_setup.fence, &state.step_setup.hidden,
                    &state.failure);
    return 0;
}

/* Inside the fence the cards have new numbers. --gpu-bind leaves a task only some of its step's,
 * and then a cgroup may hide the rest. Scripts pass Slurm's own variable to programs as the GPU to
 * use, so that gets the new numbers too. */
static void number_task_cards(spank_t spank, struct strings *variables)
{
    char **items = NULL;
    uint32_t id = 0;
    spank_get_item(spank, S_JOB_ENV, &items);
    spank_get_item(spank, S_JOB_STEPID, &id);
    AUTO(strings) env = {0};
    AUTO(strings) bound = {0};
    strings_add_all(&env, items);
    bool has_all = id == SLURM_BATCH_SCRIPT || id == SLURM_INTERACTIVE_STEP;
    const char *variable = has_all ? JOB_GPUS : STEP_GPUS;
    strings_split(&bound, or_empty(env_get(&env, variable)), ",");
    AUTO(buffer) visible = {0};
    size_t reached = 0, own = 0;
    FOR_EACH(card, &state.step_setup.cards) {
        if (card->number && strings_contain(&bound, card->number))
            buffer_printf(&visible, "%s%zu", visible.size ? "," : "", reached);
        reached += access(card->node, R_OK) == 0;
        own += card->number != NULL;
    }
    spank_unsetenv(spank, SLURM_NUMBERS_VARIABLE);
    if (!visible.size)
        return;
    env_set(variables, VISIBLE_GPUS_VARIABLE, visible.data);
    env_set(variables, SLURM_NUMBERS_VARIABLE, env_get(&env, variable));
    /* With fence=environment the two may differ, and 0 is right both as a device and in the list.
     */
    env_set(variables, variable, own == 1 ? "0" : visible.data);
    if (env_get(&env, "GPU_DEVICE_ORDINAL"))
        env_set(variables, "GPU_DEVICE_ORDINAL", visible.data);
    if (reached > bound.count)
        env_set(variables, GPU_ORDER_VARIABLE, GPU_ORDER_BY_BUS);
}

int slurm_spank_task_init(spank_t spank, int count, char **words)
{
    (void)count, (void)words;
    number_task_cards(spank, &state.step_setup.variables);
    FOR_EACH(variable, &state.step_setup.variables) {
        char *value = *variable, *name = strsep(&value, "=");
        if (!value)
            spank_unsetenv(spank, name);
        else if (spank_setenv(spank, name, value, 1) != ESPANK_SUCCESS && !state.failure.message)
            error_set(&state.failure, "cannot set %s", name);
    }
    if (!state.failure.message)
        return 0;
    /* Slurm would ignore an error from an "optional" plugin, and run the task uncapped. */
    say("job %u cannot start: %s", state.job_id, state.failure.message);
    _exit(EXIT_REFUSED);
}

int slurm_spank_task_exit(spank_t spank, int count, char **words)
{
    (void)spank, (void)count, (void)words;
    while (state.keeper >= 0) {
        AUTO(step_setup) reply = {0};
        AUTO(error) err = {0};
        if (!ask_keeper(&(struct step_facts){.serial = ++state.serial}, REPLY_TIMEOUT_SECONDS,
                        &reply, &err)) {
            reply.message = text_format("was capped but not watched to its end: %s", err.message);
            fd_close(&state.keeper);
        }
        if (!reply.message)
            break;
        AUTO_FREE char *safe = text_printable(reply.message);
        slurm_spank_log("gpulot: job %u %s", state.job_id, safe);
    }
    return 0;
}

int slurm_spank_exit(spank_t spank, int count, char **words)
{
    (void)spank, (void)count, (void)words;
    stop_keeper();
    return 0;
}
