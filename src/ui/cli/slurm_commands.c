/* gpulot slurm-commands */

#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "ui/cli/commands.h"

static const struct flag flags[] = {
    {"directory", NULL, "print only the directory, for shells that are not POSIX"},
    {0},
};

/* The first sbatch on PATH that is not gpulot's, or NULL. */
static char *other_sbatch(void)
{
    AUTO(strings) directories = {0};
    strings_split(&directories, or_empty(getenv("PATH")), ":");
    FOR_EACH(directory, &directories) {
        AUTO_FREE char *path = path_join(*directory, "sbatch");
        if (access(path, X_OK) == 0 && !text_equal(path_base(*directory), "slurm-bin"))
            return text_copy(path);
    }
    return NULL;
}

static int run(const struct arguments *arguments, struct error *err)
{
    AUTO_FREE char *directory = path_of_private_file("slurm-bin", err);
    if (!directory)
        return EXIT_FAILURE;
    if (argument(arguments, "directory")) {
        puts(directory);
        return EXIT_SUCCESS;
    }
    AUTO_FREE char *word = text_shell_word(directory), *other = other_sbatch();
    printf("export PATH=%s${PATH:+:\"$PATH\"}\n", word);
    if (other)
        say("this puts gpulot's commands before Slurm's own, such as %s", other);
    return EXIT_SUCCESS;
}

const struct command slurm_commands_command = {
    .name = "slurm-commands",
    .usage = "slurm-commands [--directory]",
    .summary = "Put gpulot's sbatch, squeue, scancel and the rest on PATH",
    .details =
        "Prints a line for the shell to evaluate. From then on sbatch, squeue, scancel, sacct,\n"
        "sinfo, scontrol and srun use gpulot's queue, in that shell and in what it starts.",
    .example = "eval \"$(gpulot slurm-commands)\"\nsbatch --gres=gpu:1 job.sh",
    .flags = {flags},
    .no_operands = true,
    .run = run,
};
