#include "sim/smi/options.h"

#include <stdio.h>

static const struct {
    const char *name, *short_name, *placeholder, *help;
} options[OPTION_COUNT] = {
    [OPTION_HELP] = {"--help", "-h", NULL, "print this"},
    [OPTION_HELP_QUERY_GPU] = {"--help-query-gpu", NULL, NULL, "list the fields of --query-gpu"},
    [OPTION_HELP_QUERY_APPS] = {"--help-query-compute-apps", NULL, NULL,
                                "list the fields of --query-compute-apps"},
    [OPTION_LIST] = {"--list-gpus", "-L", NULL, "list the GPUs and their UUIDs"},
    [OPTION_QUERY_GPU] = {"--query-gpu", NULL, "FIELDS", "print a line for each GPU"},
    [OPTION_QUERY_APPS] = {"--query-compute-apps", NULL, "FIELDS", "print a line for each process"},
    [OPTION_FORMAT] = {"--format", NULL, "FORMAT", "for a query: csv[,noheader][,nounits]"},
    [OPTION_ID] = {"--id", "-i", "LIST", "only these GPUs, by index, UUID or PCI bus id"},
    [OPTION_FILE] = {"--filename", "-f", "FILE", "write there, not to standard output"},
    [OPTION_LOOP] = {"--loop", "-l", "SECONDS", "repeat at this interval; by default 5"},
    [OPTION_LOOP_MS] = {"--loop-ms", "-lms", "MS", "likewise, in milliseconds"},
};

/* What scripts use of the real program, and this one lacks. */
static const char *const not_simulated[] = {
    "-q",  "--query", "-a",   "-x",   "-d",   "-r",   "--gpu-reset", "-c",     "-pm",
    "-pl", "-ac",     "-lgc", "-mig", "dmon", "pmon", "topo",        "nvlink", "mig",
};

/* Whether `word` is NAME or NAME=VALUE. */
static bool is_called(const char *word, const char *name)
{
    const char *rest = name ? text_after(word, name) : NULL;
    return rest && (!*rest || *rest == '=');
}

static enum smi_exit refuse(const char *word, const char *problem, enum smi_exit status)
{
    AUTO_FREE char *shown = text_printable(word);
    printf("ERROR: Option %s %s. Please run 'nvidia-smi -h' for help.\n\n", shown, problem);
    return status;
}

static bool has_query(const struct given_option *given)
{
    return given[OPTION_QUERY_GPU].word || given[OPTION_QUERY_APPS].word;
}

/* The real program has two messages for this, by whether there is a query. */
static enum smi_exit refuse_unknown(const char *word, const struct given_option *given)
{
    for (size_t i = 0; i < COUNT(not_simulated); i++)
        if (is_called(word, not_simulated[i]))
            return refuse(word, "is not available on the simulator", SMI_NOT_AVAILABLE);
    if (has_query(given))
        return refuse(word, "is not recognized", SMI_BAD_ARGUMENT);
    AUTO_FREE char *shown = text_printable(word);
    printf("ERROR: Option %s is not recognized. Please run 'nvidia-smi -h'.\n\n", shown);
    return SMI_OTHER_ERROR;
}

static enum smi_exit check_combination(const struct given_option *given)
{
    if (given[OPTION_QUERY_GPU].word && given[OPTION_QUERY_APPS].word) {
        puts("Only one --query-* switch can be used at a time.");
        return SMI_BAD_ARGUMENT;
    }
    for (int option = OPTION_LIST + 1; option < OPTION_COUNT && given[OPTION_LIST].word; option++)
        if (given[option].word)
            return refuse(given[option].word, "is not valid for this command", SMI_BAD_ARGUMENT);
    if (given[OPTION_FORMAT].word && !has_query(given))
        return refuse_unknown(given[OPTION_FORMAT].word, given);
    return SMI_OK;
}

enum smi_exit parse_options(char **words, struct given_option given[OPTION_COUNT])
{
    const char *unknown = NULL;
    while (*words) {
        const char *word = *words++, *equals = strchr(word, '=');
        int option = 0;
        while (option < OPTION_COUNT && !is_called(word, options[option].name) &&
               !is_called(word, options[option].short_name))
            option++;
        if (option == OPTION_COUNT || (equals && !options[option].placeholder)) {
            unknown = unknown ? unknown : word;
            continue;
        }
        given[option] = (struct given_option){word, equals ? equals + 1 : NULL};
        if (equals || !options[option].placeholder)
            continue;
        bool is_optional = option == OPTION_LOOP || option == OPTION_LOOP_MS;
        if (*words && !(is_optional && **words == '-'))
            given[option].value = *words++;
        else if (!is_optional)
            return refuse(word, "is missing its value", SMI_OTHER_ERROR);
    }
    return unknown ? refuse_unknown(unknown, given) : check_combination(given);
}

void print_help(void)
{
    puts("nvidia-smi for gpulot's simulated GPUs. With no option it prints a table of the GPUs and "
         "their processes.\n");
    for (int i = 0; i < OPTION_COUNT; i++) {
        AUTO_FREE char *usage =
            text_format("%s%s%s", options[i].name, options[i].placeholder ? "=" : "",
                        or_empty(options[i].placeholder));
        printf("  %-5s %-28s %s\n", or_empty(options[i].short_name), usage, options[i].help);
    }
}
