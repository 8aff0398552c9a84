#include "compat/commands/programs.h"

#include <errno.h>
#include <stdio.h>
#include <time.h>

#include "base/text.h"

static const struct slurm_command *const commands[] = {
    &sacct_command, &sbatch_command, &scancel_command, &scontrol_command,
    &sinfo_command, &squeue_command, &srun_command,
};

const struct slurm_command *slurm_command_find(const char *name)
{
    for (size_t i = 0; i < COUNT(commands); i++)
        if (text_equal(commands[i]->name, name))
            return commands[i];
    return NULL;
}

int slurm_command_run(const struct slurm_command *command, char **argv)
{
    AUTO(error) err = {0};
    int status = command->run(argv, &err);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == EXIT_SUCCESS) {
        error_system(&err, "cannot write the output");
        status = EXIT_FAILURE;
    }
    if (err.message)
        slurm_say("error: %s", err.message);
    return status;
}

void slurm_say(const char *pattern, ...)
{
    AUTO_FREE char *message = FORMAT_ARGUMENTS(pattern);
    AUTO_FREE char *printable = text_printable(message);
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, printable);
}

int print_slurm_help(const struct slurm_command *command)
{
    printf("%s\nThis %s is part of gpulot; see `gpulot slurm-commands --help`.\n", command->help,
           command->name);
    return EXIT_SUCCESS;
}

int print_slurm_version(void)
{
    puts("slurm " SLURM_RELEASE); /* tools parse this line, so add nothing to it */
    return EXIT_SUCCESS;
}

void print_slurm_date(void)
{
    char text[26]; /* as ctime_r() requires */
    fputs(or_empty(ctime_r(&(time_t){time(NULL)}, text)), stdout);
}
