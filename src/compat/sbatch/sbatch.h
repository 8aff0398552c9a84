/* Reads a Slurm batch script into a job. From weakest to strongest, its options come from #SBATCH
 * lines, #GPULOT lines, SBATCH_* variables, sbatch's command line and gpulot's own flags. */
#pragma once

#include "core/job/spec.h"

enum {
    LARGEST_SCRIPT_BYTES = 4 << 20,
    LONGEST_DIRECTIVE_BYTES = 64 << 10,
};

/* The words that follow `sbatch`. */
struct sbatch_command {
    struct strings options;
    char *script_path; /* NULL with --wrap, and for standard input */
    char *wrap;
    struct strings arguments; /* of the script */
    bool help, version;       /* the command should answer these and read no script */
};

/* `argv` starts after the program's name. */
bool sbatch_command_parse(char *const *argv, struct sbatch_command *command, struct error *err);
void sbatch_command_free(struct sbatch_command *command);

/* What gives a size to --exclusive, --mem=0, mps:N and shard:N. */
struct sbatch_machine {
    int64_t cpus;
    int64_t mem_mib;
    int64_t card_mib;  /* usable on the smallest card */
    int64_t shard_mib; /* 0 for DEFAULT_SHARD_MIB */
    int64_t gpus;      /* 0 leaves --exclusive with the GPUs that it names */
};

struct sbatch_input {
    const char *path; /* for messages and the default name; NULL for --wrap and standard input */
    const char *text; /* the script's bytes, unused with --wrap */
    size_t size;
    const struct sbatch_command *command; /* or NULL */
    const struct strings *env;            /* or NULL */
    const struct request *request;        /* from gpulot's own flags, or NULL, */
    const char *name;                     /* as are */
    const char *array;                    /* these two */
    int64_t default_gpus;                 /* what the caller will give a script that names none */
    struct sbatch_machine machine;
    int64_t now_ms; /* since 1970, for --begin; 0 to read the clock */
};

/* The line of the script that asked for each thing, or 0 if none did. */
struct sbatch_lines {
    int64_t gpus, gpu_type, cpus, mem;
};

/* Options for the command that submits, rather than for the job. */
struct sbatch_flags {
    bool wait, parsable, quiet, test_only;
};

/* Zeroed at first. One result serves a whole submit: each script replaces `lines` and `flags`,
 * and adds to what sbatch_notes() will say. */
struct sbatch_result {
    struct sbatch_lines lines;
    struct sbatch_flags flags;
    struct strings ignored; /* "--partition", each once */
    struct strings remarks; /* sentences, each once */
    unsigned remarked;      /* a bit for each kind of sentence */
};

/* Fills a zeroed `spec`, which needs job_spec_free() even after a failure. Numbers of the request
 * that nobody gave stay UNSET. An error starts with the file and line, or the variable, at fault.
 */
bool sbatch_read(const struct sbatch_input *input, struct job_spec *spec,
                 struct sbatch_result *result, struct error *err);

/* Adds the lines to tell the user, however many scripts were read. */
void sbatch_notes(const struct sbatch_result *result, struct strings *notes);
void sbatch_result_free(struct sbatch_result *result);
