/* Every option of Slurm's sbatch and srun. */
#pragma once

#include <stdbool.h>

enum slurm_program {
    FOR_SBATCH = 1,
    FOR_SRUN = 2,
    FOR_BOTH = FOR_SBATCH | FOR_SRUN,
    FOR_OTHER = 4, /* squeue and the rest, each of which has a table of its own */
};

/* What an option sets. Aliases and opposites share a setting, so that the last one wins. */
enum setting {
    IGNORED, /* has no meaning on one machine; the user gets a note */
    REFUSED, /* ignoring it would run something other than what was asked for */
    SET_ACCOUNT,
    SET_MPI,
    SET_PARTITION,
    SET_QOS,     /* SET_ACCOUNT to here are ignored, but set a variable in the job */
    SET_NOTHING, /* asks for what gpulot does anyway */
    SET_ARRAY,
    SET_BEGIN,
    SET_CHDIR,
    SET_COMMENT,
    SET_CONSTRAINT,
    SET_CPUS_PER_GPU,
    SET_CPUS_PER_TASK,
    SET_DEPENDENCY,
    SET_ERROR,
    SET_EXCLUSIVE,
    SET_EXPORT,
    SET_GPU_BIND,
    SET_GPUS,
    SET_GPUS_PER_NODE,
    SET_GPUS_PER_SOCKET,
    SET_GPUS_PER_TASK,
    SET_GRES,
    SET_HELP,
    SET_HOLD,
    SET_IGNORE_PBS,
    SET_IMMEDIATE,
    SET_INPUT,
    SET_JOB_ID,
    SET_KILL_ON_BAD_EXIT,
    SET_LABEL,
    SET_MEM,
    SET_MEM_PER_CPU,
    SET_MEM_PER_GPU,
    SET_MIN_CPUS,
    SET_MULTI_PROG,
    SET_NAME,
    SET_NICE,
    SET_NODES,
    SET_OPEN_MODE,
    SET_OUTPUT,
    SET_OVERCOMMIT,
    SET_OVERLAP,
    SET_PARSABLE,
    SET_PRESERVE_ENV,
    SET_PRIORITY,
    SET_PTY,
    SET_QUIET,
    SET_REQUEUE,
    SET_SIGNAL,
    SET_SOCKETS,
    SET_TASKS,
    SET_TASKS_PER_GPU,
    SET_TASKS_PER_NODE,
    SET_TEST_ONLY,
    SET_TIME,
    SET_TRES_PER_TASK,
    SET_VERSION,
    SET_WAIT,
    SET_WAIT_FOR_TASKS,
    SET_WRAP,
    SETTING_COUNT
};

enum option_value {
    NO_VALUE,
    NEGATION,       /* no value, and turns its setting off */
    OPTIONAL_VALUE, /* only after '=', or joined to the letter */
    TEXT_VALUE,     /* this and the rest are required */
    COUNT_VALUE,    /* one or more */
    NUMBER_VALUE,   /* zero or more */
    SIZE_VALUE,
    TIME_VALUE,
};

/* The members are ordered so that most rows of the table can omit the last ones. */
struct slurm_option { // NOLINT(clang-analyzer-optin.performance.Padding)
    const char *name; /* NULL ends the table */
    char letter;
    enum slurm_program programs;
    enum option_value value;
    enum setting setting;
    const char *variable; /* the environment variable that sets it for sbatch */
    const char *refusal;  /* the reason, for REFUSED */
    bool recent;          /* added after Slurm 22.05; older options win an ambiguous abbreviation */
};

extern const struct slurm_option slurm_options[];
