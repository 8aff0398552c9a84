#include "compat/commands/programs.h"

#include <errno.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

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

char *find_real_slurm_command(const char *name)
{
    AUTO(strings) directories = {0};
    strings_split(&directories, or_empty(getenv("PATH")), ":");
    FOR_EACH(directory, &directories) {
        AUTO_FREE char *path = path_join(*directory, name);
        AUTO_FREE char *program = realpath(path, NULL);
        if (program && access(program, X_OK) == 0 && !text_equal(path_base(program), "gpulot"))
            return text_copy(path);
    }
    return NULL;
}
