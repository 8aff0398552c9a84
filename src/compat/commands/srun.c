/* srun: starts tasks inside the job that it is called from. */

#include <stdio.h>
#include <unistd.h>

#include "base/env.h"
#include "base/file.h"
#include "compat/commands/allocate.h"
#include "compat/commands/other_job.h"
#include "compat/commands/programs.h"
#include "compat/commands/step_slots.h"
#include "compat/commands/tasks.h"
#include "compat/mpi/mpi.h"

static int64_t timeout_seconds(const struct slurm_settings *settings)
{
    const struct given *given = setting(settings, SET_IMMEDIATE);
    int64_t seconds = 0;
    if (given && given->value)
        text_to_integer(given->value, 0, INT32_MAX, &seconds);
    return given ? seconds : -1;
}

static int run_step(const struct slurm_settings *settings, char *const *command,
                    const struct record *job, struct strings *env, struct error *err)
{
    AUTO(step) step = {0};
    if (!job->launch.spec.script.size && !env_get(env, "SLURM_STEP_ID"))
        describe_plain_job(job, env);
    if (!step_plan(settings, env, &step, err))
        return EXIT_FAILURE;
    if (setting(settings, SET_TEST_ONLY))
        return EXIT_SUCCESS;
    AUTO_FREE char *path = text_format("%s" STEPS_SUFFIX, getenv(RECORD_VARIABLE));
    AUTO_CLOSE int slots = step_slots_take(path, &step, timeout_seconds(settings), err);
    if (slots < 0)
        return EXIT_FAILURE;
    step_environment(settings, &step, env);
    return tasks_run(settings, &step, command, job, env, err);
}

static bool is_own_job(int64_t id, const struct record *job, const struct strings *env)
{
    return id == env_number(env, "SLURM_JOB_ID", 0) ||
           id == (job->launch.id ? job->launch.id : job->outcome.keeper_pid);
}

static int run(char **argv, struct error *err)
{
    struct slurm_settings settings = {0};
    struct option_reader reader = {FOR_SRUN, argv};
    AUTO(sbatch_result) ignored = {0};
    AUTO(strings) env = {0};
    strings_add_all(&env, environ);
    if (!settings_read_command_line(&settings, &reader, &ignored, err))
        return EXIT_FAILURE;
    if (setting(&settings, SET_HELP))
        return print_slurm_help(&srun_command);
    if (setting(&settings, SET_VERSION))
        return print_slurm_version();
    if (text_equal(setting_text(&settings, SET_MPI), "list"))
        return fputs(MPI_TYPES, stdout) < 0;
    if (!mpi_check_type(setting_text(&settings, SET_MPI), err))
        return EXIT_FAILURE;
    char *const *command = argv + reader.next;
    if (!*command || text_equal(*command, ":")) {
        error_set(err, *command ? "gpulot has no heterogeneous steps" : "no command to run");
        return EXIT_FAILURE;
    }
    const char *path = getenv(RECORD_VARIABLE);
    AUTO(record) job = {0};
    bool is_in_job = path && record_read(path, &job);
    int64_t id = setting_number(&settings, SET_JOB_ID, 0);
    if (id && path && !is_in_job) { /* or it would enter its own job over and over */
        error_set(err, "cannot read %s, the record of the job that this is in", path);
        return EXIT_FAILURE;
    }
    if (id && !(is_in_job && is_own_job(id, &job, &env)))
        return rerun_in_job(id, argv, err);
    if (is_in_job)
        return run_step(&settings, command, &job, &env, err);
    return allocate_and_rerun(&settings, RERUN_SRUN, argv, *command, err) ? EXIT_SUCCESS
                                                                          : EXIT_FAILURE;
}

const struct slurm_command srun_command = {
    "srun",
    "Usage: srun [OPTION...] COMMAND...\n\n"
    "Starts tasks inside the job that it is called from; outside one, it first waits for a lot.\n\n"
    "  -n, --ntasks N         how many copies of the command (default: the job's tasks)\n"
    "  -c, --cpus-per-task N  --gres gpu:N  -G, --gpus N  --gpus-per-task N  --gpu-bind HOW\n"
    "  --jobid ID             start them inside that running job of yours\n"
    "  --overlap              do not wait for CPUs or GPUs that other steps hold\n"
    "  -i, -o, -e PATTERN     the tasks' streams; %t is the rank    -l, --label\n"
    "  --mpi none|pmi2|pmix   how MPI tasks find each other (default: both PMI and PMIx)\n"
    "  -K, --kill-on-bad-exit  -t, --time  -D, --chdir  --export  --multi-prog  --pty\n\n"
    "Example:\n  srun --ntasks 2 --gpus-per-task 1 python train.py\n",
    run,
};
