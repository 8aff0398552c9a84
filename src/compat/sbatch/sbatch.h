/* Reads a Slurm batch script into a job. In rising precedence, its options come from #SBATCH lines,
 * #GPULOT lines, SBATCH_* variables, sbatch's command line and gpulot's own flags. */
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
    bool help, version;       /* if set, print that and read no script */
};

/* Parses sbatch's command line into a zeroed `command`. `argv` starts after the program's name. */
bool sbatch_command_parse(char *const *argv, struct sbatch_command *command, struct error *err);
void sbatch_command_free(struct sbatch_command *command);

/* The machine's size, which is needed to resolve --exclusive, --mem=0, mps:N and shard:N. */
struct sbatch_machine {
    int64_t cpus;
    int64_t mem_mib;
    int64_t card_mib;  /* usable on the smallest card */
    int64_t shard_mib; /* 0 for DEFAULT_SHARD_MIB */
    int64_t gpus;      /* if 0, --exclusive does not change the number of GPUs */
};

struct sbatch_input {
    const char *path; /* for messages and the default name; NULL for --wrap and standard input */
    const char *text; /* the script's bytes, unused with --wrap */
    size_t size;
    const struct sbatch_command *command; /* or NULL */
    const struct strings *env;            /* or NULL */
    const struct request *request;        /* from gpulot's own flags, or NULL */
    const char *name;                     /* from gpulot's --name, or NULL */
    const char *array;                    /* from gpulot's --array, or NULL */
    int64_t default_gpus; /* the GPUs that the caller gives a script that asks for none */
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

/* Initialise with zeros. One result serves a whole submit: each script replaces `lines` and
 * `flags`, and adds to the notes that sbatch_notes() returns. */
struct sbatch_result {
    struct sbatch_lines lines;
    struct sbatch_flags flags;
    struct strings ignored; /* "--partition", each once */
    struct strings remarks; /* sentences, each once */
    unsigned remarked;      /* a bit for each kind of sentence */
};

/* Fills in a zeroed `spec`, which needs job_spec_free() even after a failure. Parts of the request
 * that were not given stay UNSET. An error starts with the file and line, or the variable. */
bool sbatch_read(const struct sbatch_input *input, struct job_spec *spec,
                 struct sbatch_result *result, struct error *err);

/* Appends to `notes` the messages for the user, covering all the scripts that were read. */
void sbatch_notes(const struct sbatch_result *result, struct strings *notes);
void sbatch_result_free(struct sbatch_result *result);
