#include "compat/commands/flags.h"

#include "compat/sbatch/options.h"

static const struct query_option common_options[] = {
    {"help", NO_VALUE, FLAG_HELP},
    {"usage", NO_VALUE, FLAG_HELP},
    {"version", NO_VALUE, 'V'},
    {"verbose", NO_VALUE, 'v'},
    {0},
};

struct option_table {
    LIST(struct slurm_option);
};
DEFINE_LIST_FREE(option_table);

static void add_options(struct option_table *table, const struct query_option *options)
{
    for (const struct query_option *option = options; option->name; option++)
        *LIST_ADD(table) = (struct slurm_option){
            option->name, (char)(option->flag < FLAG_IGNORED ? option->flag : 0), FOR_OTHER,
            option->value, (enum setting)option->flag};
}

bool flags_read(const struct slurm_command *command, char **argv,
                const struct query_option *options, flag_taker *take, void *context,
                struct strings *operands, int *status, struct error *err)
{
    AUTO(option_table) table = {0};
    add_options(&table, options);
    add_options(&table, common_options);
    struct option_reader reader = {FOR_OTHER, argv, table.items};
    *status = EXIT_FAILURE;
    for (size_t before = 0; option_next(&reader, err); before = reader.next) {
        int flag = reader.option ? (int)reader.option->setting : 0;
        if (flag == FLAG_HELP || flag == 'V') {
            *status = flag == 'V' ? print_slurm_version() : print_slurm_help(command);
            return false;
        }
        if (flag && !take(flag, reader.value, context, err))
            return false;
        if (flag)
            continue;
        /* Options may follow operands, but not "--", which the reader has stepped over. */
        if (reader.next > before || !argv[reader.next]) {
            strings_add_all(operands, argv + reader.next);
            return true;
        }
        strings_add(operands, argv[reader.next++]);
    }
    return false;
}
