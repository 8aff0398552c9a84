/* What the commands that stand in for Slurm's have in common. */
#pragma once

#include "base/error.h"

/* The Slurm release whose output these commands imitate. Tools choose their flags by it. */
#define SLURM_RELEASE "22.05.8"

struct slurm_command {
    const char *name;
    const char *help;
    /* `argv` starts after the name. Returns the exit status; a message in `err` is printed. */
    int (*run)(char **argv, struct error *err);
};

extern const struct slurm_command sacct_command, sacctmgr_command, salloc_command, sbatch_command,
    scancel_command, scontrol_command, seff_command, sinfo_command, squeue_command, srun_command;

/* The path of the first program of that name on PATH that is not gpulot's, or NULL. */
char *find_real_slurm_command(const char *name);

/* Prints "NAME: MESSAGE" on standard error, with control characters escaped. */
void slurm_say(const char *pattern, ...) PRINTF(1, 2);
/* These answer --help and --version, and return EXIT_SUCCESS. */
int print_slurm_help(const struct slurm_command *command);
int print_slurm_version(void);
/* Prints the date line that precedes a table with --long. */
void print_slurm_date(void);
