/* gpulot slurm-commands */

#include <stdio.h>

#include "base/file.h"
#include "compat/commands/programs.h"
#include "ui/cli/commands.h"

static const struct flag flags[] = {
    {"directory", NULL, "print only the directory, for shells that are not POSIX"},
    {0},
};

static int run(const struct arguments *arguments, struct error *err)
{
    AUTO_FREE char *directory = path_of_private_file("slurm-bin", err);
    if (!directory)
        return EXIT_FAILURE;
    if (argument(arguments, "directory")) {
        puts(directory);
        return EXIT_SUCCESS;
    }
    AUTO_FREE char *word = text_shell_word(directory), *other = find_real_slurm_command("sbatch");
    printf("export PATH=%s${PATH:+:\"$PATH\"}\n", word);
    if (other)
        say("this puts gpulot's commands before Slurm's own, such as %s", other);
    return EXIT_SUCCESS;
}

const struct command slurm_commands_command = {
    .name = "slurm-commands",
    .usage = "slurm-commands [--directory]",
    .summary = "Put gpulot's sbatch, squeue, scancel and the rest on PATH",
    .details = "Prints a line for the shell to evaluate. From then on sbatch, squeue and Slurm's\n"
               "other commands use gpulot's queue, in that shell and in what it starts.",
    .example = "eval \"$(gpulot slurm-commands)\"\nsbatch --gres=gpu:1 job.sh",
    .flags = {flags},
    .no_operands = true,
    .run = run,
};
