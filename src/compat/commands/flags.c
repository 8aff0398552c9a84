#include "compat/commands/flags.h"

static const struct option common_options[] = {
    {"help", no_argument, NULL, FLAG_HELP},
    {"usage", no_argument, NULL, FLAG_HELP},
    {"version", no_argument, NULL, 'V'},
    {"verbose", no_argument, NULL, 'v'},
    {0},
};

struct option_table {
    LIST(struct option);
    struct buffer letters;
};

static void option_table_free(struct option_table *table)
{
    free(table->items);
    buffer_free(&table->letters);
}

static void add_options(struct option_table *table, const struct option *options)
{
    for (const struct option *option = options; option->name; option++) {
        *LIST_ADD(table) = *option;
        if (option->val < FLAG_IGNORED)
            buffer_printf(&table->letters, "%c%.*s", option->val, option->has_arg, "::");
    }
}

static int next_flag(const struct option_table *table, struct strings *words, struct error *err)
{
    int flag =
        getopt_long((int)words->count, words->items, table->letters.data, table->items, NULL);
    if (flag == ':')
        error_set(err, "%s needs a value", words->items[optind - 1]);
    else if (flag == '?' && optopt && !text_after(words->items[optind - 1], "--"))
        error_set(err, "there is no option -%c here; see --help", optopt);
    else if (flag == '?')
        error_set(err, "there is no option %s here; see --help", words->items[optind - 1]);
    return flag;
}

bool flags_read(const struct slurm_command *command, char **argv, const struct option *options,
                flag_taker *take, void *context, struct strings *operands, int *status,
                struct error *err)
{
    AUTO(option_table) table = {0};
    buffer_add_text(&table.letters, ":");
    add_options(&table, options);
    add_options(&table, common_options);
    AUTO(strings) words = {0};
    strings_add(&words, command->name);
    strings_add_all(&words, argv);
    *status = EXIT_FAILURE;
    for (int flag; (flag = next_flag(&table, &words, err)) != -1;) {
        if (flag == FLAG_HELP || flag == 'V') {
            *status = flag == 'V' ? print_slurm_version() : print_slurm_help(command);
            return false;
        }
        if (err->message || !take(flag, optarg, context, err))
            return false;
    }
    strings_add_all(operands, words.items + optind);
    return true;
}
