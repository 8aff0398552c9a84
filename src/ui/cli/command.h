/* Each command is one table entry, from which parsing, help, man pages and completion all come. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "base/text.h"

enum {
    EXIT_USAGE = 2,
    EXIT_NOT_STARTED = 125, /* for commands that pass on the exit status of the user's program */
};

struct flag {
    const char *name;  /* without the dashes; NULL ends a table */
    const char *value; /* its placeholder in help, or NULL if it takes none */
    const char *help;
    char letter;
};

struct given_flag {
    const struct flag *flag;
    const char *value;
};

struct arguments {
    LIST(struct given_flag);
    const struct command *parsed_for;
    const struct command *const *all_commands; /* gpulot's own table, up to a NULL */
    struct strings operands;
    struct strings command; /* what follows "--" */
    struct strings passed;  /* options for another program */
    char **typed;           /* the original words, starting with the command's name */
};

struct command {
    const char *name;    /* in full, such as "slurm pack" */
    const char *usage;   /* one line for each form */
    const char *summary; /* NULL for a command that only gpulot itself runs */
    const char *details;
    const char *example;
    const struct flag *flags[8];
    bool no_operands;   /* an operand is a usage error */
    bool takes_command; /* otherwise what follows "--" is more operands */
    bool wraps_command; /* like env: the first operand starts the command */
    /* For a command that passes unknown options on to another program: returns how many words the
     * option at `argv` takes up. Returns 0 to reject it; `err` arrives holding gpulot's own "no
     * such option" message, and may be replaced. */
    size_t (*measure_option)(char **argv, struct error *err);
    /* Returns the exit status. A message left in `err` is printed. */
    int (*run)(const struct arguments *arguments, struct error *err);
    /* For a group such as "slurm", instead of `run`: a NULL-terminated list of its commands. */
    const struct command *const *subcommands;
};

struct flags {
    LIST(struct flag const *);
};
DEFINE_LIST_FREE(flags);

extern const struct flag help_flag;

/* Returns every flag that the command takes, including --help. */
struct flags flags_of(const struct command *command);
/* The flag that a word such as "--gpus=2" or "-f" names, or NULL. */
const struct flag *command_flag(const struct command *command, const char *word);

/* Parses `argv`, which starts with the command's name, into a zeroed `arguments`. Fails on an
 * unknown option, or a missing or unexpected value. */
bool arguments_parse(const struct command *command, char **argv, struct arguments *arguments,
                     struct error *err);
/* The last value given to a flag ("" if it takes none), or NULL if it was not given. A name that
 * is not in the command's table is a bug, and aborts the program. */
const char *argument(const struct arguments *arguments, const char *name);
/* Leaves `*value` alone if the flag was not given. */
bool argument_integer(const struct arguments *arguments, const char *name, int64_t least,
                      int64_t most, int64_t *value, struct error *err);
void arguments_free(struct arguments *arguments);

/* Sets `err` and returns EXIT_USAGE. */
int usage_error(struct error *err, const char *pattern, ...) PRINTF(2, 3);

/* The last word of the command's name: "pack" for "slurm pack". */
const char *command_word(const struct command *command);
/* Finds the command in `table` whose name ends in `word`, or returns NULL with `err` set. `group`
 * is NULL for the top-level table. */
const struct command *command_find(const struct command *const *table, const struct command *group,
                                   const char *word, struct error *err);
void print_command_list(FILE *out, const struct command *const *table);
void print_command_help(FILE *out, const struct command *command);
