/* sinfo: one line, for this machine. */

#include "compat/commands/flags.h"
#include "compat/commands/node.h"

static const struct query_option options[] = {
    {"all", NO_VALUE, 'a'},
    {"clusters", TEXT_VALUE, 'M'},
    {"exact", NO_VALUE, 'e'},
    {"format", TEXT_VALUE, 'o'},
    {"Format", TEXT_VALUE, 'O'},
    {"local", NO_VALUE, FLAG_IGNORED},
    {"long", NO_VALUE, 'l'},
    {"noconvert", NO_VALUE, FLAG_IGNORED},
    {"Node", NO_VALUE, 'N'},
    {"nodes", TEXT_VALUE, 'n'},
    {"noheader", NO_VALUE, 'h'},
    {"partition", TEXT_VALUE, 'p'},
    {"responding", NO_VALUE, 'r'},
    {"sort", TEXT_VALUE, 'S'},
    {"states", TEXT_VALUE, 't'},
    {"summarize", NO_VALUE, 's'},
    {0},
};

struct inquiry {
    char *format;
    struct strings states;
    bool by_name, by_node, is_long, summary, no_heading;
};

static void inquiry_free(struct inquiry *inquiry)
{
    free(inquiry->format);
    strings_free(&inquiry->states);
}

static bool take_flag(int flag, const char *value, void *context, struct error *err)
{
    (void)err;
    struct inquiry *inquiry = context;
    inquiry->by_node |= flag == 'N';
    inquiry->is_long |= flag == 'l';
    inquiry->summary |= flag == 's';
    inquiry->no_heading |= flag == 'h';
    if (flag == 't')
        strings_split(&inquiry->states, value, ",");
    if (flag == 'o' || flag == 'O') {
        text_replace(&inquiry->format, text_copy(value));
        inquiry->by_name = flag == 'O';
    }
    return true;
}

static char *usual_format(const struct inquiry *inquiry, const struct node *node)
{
    int width = (int)larger((int64_t)strlen(node->host), (int64_t)strlen("NODELIST"));
    if (inquiry->summary)
        return text_copy("%9P %.5a %.10l %.16F %N");
    if (inquiry->by_node)
        return text_format("%%%dN  %%.6D %%.9P %s", width,
                           inquiry->is_long ? "%.11T %4c %.8z %.6m %G" : "%6t");
    return text_format("%%9P %%.5a %%.10l %%.6D %s %%N", inquiry->is_long ? "%.11T" : "%.6t");
}

static bool print_node(struct inquiry *inquiry, struct error *err)
{
    AUTO(node) node = {0};
    AUTO(columns) columns = {0};
    if (!node_look(&node, err))
        return false;
    if (!inquiry->format)
        inquiry->format = usual_format(inquiry, &node);
    if (!(inquiry->by_name ? columns_by_name : columns_by_letter)(node_kinds, inquiry->format,
                                                                  &columns, err))
        return false;
    if (inquiry->is_long && !inquiry->no_heading)
        print_slurm_date();
    if (!inquiry->no_heading)
        columns_print(&columns, node_fact, NULL);
    bool chosen = !inquiry->states.count;
    FOR_EACH(state, &inquiry->states)
        chosen |= node_is_in_state(&node, *state);
    if (chosen)
        columns_print(&columns, node_fact, &node);
    return true;
}

static int run(char **argv, struct error *err)
{
    AUTO(inquiry) inquiry = {0};
    AUTO(strings) operands = {0};
    int status;
    if (!flags_read(&sinfo_command, argv, options, take_flag, &inquiry, &operands, &status, err))
        return status;
    return print_node(&inquiry, err) ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct slurm_command sinfo_command = {
    "sinfo",
    "Usage: sinfo [OPTION...]\n\n"
    "Describes this machine as the one node of the partition gpulot.\n\n"
    "  -o, --format '%c %G'    -O, --Format CPUs,Gres    -h, --noheader\n"
    "  -N, --Node    -l, --long    -s, --summarize    -t, --states STATES\n\n"
    "Example:\n  sinfo -O NodeHost,CPUsState,Gres,GresUsed\n",
    run,
};
