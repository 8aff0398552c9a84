/* nvidia-smi's command line. */
#pragma once

#include "sim/smi/gpus.h"

enum smi_option {
    OPTION_HELP,
    OPTION_HELP_QUERY_GPU,
    OPTION_HELP_QUERY_APPS,
    OPTION_LIST,
    OPTION_QUERY_GPU,
    OPTION_QUERY_APPS,
    OPTION_FORMAT,
    OPTION_ID,
    OPTION_FILE,
    OPTION_LOOP,
    OPTION_LOOP_MS,
    OPTION_COUNT,
};

/* Both are NULL for an option that was not given. */
struct given_option {
    const char *word; /* as it was typed */
    const char *value;
};

/* Fills `given` from the words after the program's name, or says what is wrong with them. */
enum smi_exit parse_options(char **words, struct given_option given[OPTION_COUNT]);
void print_help(void);
