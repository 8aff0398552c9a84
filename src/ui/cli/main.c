/* Finds the command that was asked for, runs it, and prints its error. */

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "cluster/htcondor/wrap.h"
#include "compat/commands/dispatch.h"
#include "node/container/wrapper.h"
#include "node/watchdog/bypass.h"
#include "ui/cli/commands.h"

static const struct command *const all_commands[] = {
    &run_command,
    &submit_command,
    &wait_command,
    &pick_command,
    &exec_command,
    &jupyter_group,
    &queue_command,
    &top_command,
    &gpus_command,
    &show_command,
    &logs_command,
    &events_command,
    &report_command,
    &metrics_command,
    &update_command,
    &cancel_command,
    &retry_command,
    &hold_command,
    &release_command,
    &suspend_command,
    &resume_command,
    &drain_command,
    &undrain_command,
    &daemon_command,
    &doctor_command,
    &selftest_command,
    &simulate_command,
    &spread_command,
    &slurm_group,
    &slurm_commands_command,
    &condor_group,
    &serve_command,
    &keeper_command,
    &remove_scratch_command,
    &hold_session_command,
    &sampler_command,
    &mps_supervisor_command,
    &hold_unit_command,
    &trial_command,
    &spread_dispatch_command,
    &spread_report_command,
    &spread_job_command,
    &complete_command,
    &manual_command,
    NULL,
};

/* Prints the help of a group, or of gpulot itself if `group` is NULL. */
static void print_overview(FILE *out, const struct command *group)
{
    if (group) {
        print_command_help(out, group);
        return;
    }
    fputs("Usage: gpulot COMMAND [OPTION...]\n\n"
          "Runs each job on whole GPUs or in a lot (a share of a GPU's memory), keeps it within\n"
          "what it was given, and queues the jobs that do not fit yet.\n",
          out);
    print_command_list(out, all_commands);
    fputs("\nExample:\n  gpulot submit --gpu-mem 2G jobs/*.sbatch\n  gpulot wait\n\n"
          "See `gpulot COMMAND --help` for options, and `gpulot --version` for the version.\n",
          out);
}

static int dispatch(const struct command *group, char **argv, bool help, struct error *err)
{
    if (!argv[0]) {
        print_overview(help ? stdout : stderr, group);
        return help ? EXIT_SUCCESS : EXIT_USAGE;
    }
    if (!group && (text_equal(argv[0], "--version") || text_equal(argv[0], "-V"))) {
        puts("gpulot " GPULOT_VERSION);
        return EXIT_SUCCESS;
    }
    if (text_equal(argv[0], "help") || text_equal(argv[0], "--help") || text_equal(argv[0], "-h"))
        return dispatch(group, argv + 1, true, err);
    const struct command *command =
        command_find(group ? group->subcommands : all_commands, group, argv[0], err);
    if (!command)
        return EXIT_USAGE;
    if (command->subcommands)
        return dispatch(command, argv + 1, help, err);
    AUTO(arguments) arguments = {.all_commands = all_commands};
    if (!help && !arguments_parse(command, argv, &arguments, err))
        return command->wraps_command ? EXIT_NOT_STARTED : EXIT_USAGE;
    if (help || argument(&arguments, help_flag.name)) {
        print_command_help(stdout, command);
        return EXIT_SUCCESS;
    }
    if (command->no_operands && arguments.operands.count)
        return usage_error(err, "%s: unexpected argument '%s'", command->name,
                           arguments.operands.items[0]);
    return command->run(&arguments, err);
}

/* Every argument is the job's, even one that looks like an option. */
static int wrap_for_condor(char **argv, struct error *err)
{
    AUTO(arguments) arguments = {.parsed_for = &condor_wrap_command};
    strings_add_all(&arguments.command, argv);
    return condor_wrap_command.run(&arguments, err);
}

/* With a standard descriptor closed, the next file opened would take its place. */
static void fill_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
            _exit(EXIT_NOT_STARTED);
}

/* `ps` shows our arguments to all users for as long as we run, which for `run` and `srun` is as
 * long as the job does. So this copies them, and then overwrites the value in each NAME=VALUE and
 * --option=NAME=VALUE. */
static void take_arguments(char **argv, struct strings *copy)
{
    strings_add_all(copy, argv);
    for (size_t i = 1; i < copy->count; i++) {
        char *value = strchr(argv[i], '=');
        if (value && text_after(argv[i], "--"))
            value = strchr(value + 1, '=');
        if (value)
            memset(value + 1, '*', strlen(value + 1));
    }
}

int main(int argc, char **argv)
{
    AUTO(strings) words = {0};
    take_arguments(argv, &words);
    if (argc)
        argv = words.items;
    fill_standard_descriptors();
    watchdog_bypass_cap(true);
    const struct slurm_command *alias = argc ? slurm_command_find(path_base(argv[0])) : NULL;
    if (alias)
        return slurm_command_run(alias, argv + 1);
    AUTO(error) err = {0};
    const char *name = argc ? path_base(argv[0]) : "";
    int status = text_equal(name, WRAPPER_NAME) ? wrap_for_condor(argv + 1, &err)
                 : text_equal(name, RUNTIME_WRAPPER)
                     ? container_wrapper_run(argv + 1, &err)
                     : dispatch(NULL, argv + (argc > 0), false, &err);
    status = status_after_flush(status, &err);
    if (err.message)
        say("%s", err.message);
    return status;
}
