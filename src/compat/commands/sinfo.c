/* sinfo: one line, for this machine. */

#include <stdio.h>

#include "compat/commands/flags.h"
#include "compat/commands/hostlist.h"
#include "compat/commands/node.h"

static const struct query_option options[] = {
    {"all", NO_VALUE, 'a'},
    {"clusters", TEXT_VALUE, 'M'},
    {"dead", NO_VALUE, 'd'},
    {"exact", NO_VALUE, 'e'},
    {"federation", NO_VALUE, FLAG_IGNORED},
    {"format", TEXT_VALUE, 'o'},
    {"Format", TEXT_VALUE, 'O'},
    {"hide", NO_VALUE, FLAG_IGNORED},
    {"list-reasons", NO_VALUE, 'R'},
    {"local", NO_VALUE, FLAG_IGNORED},
    {"long", NO_VALUE, 'l'},
    {"noconvert", NO_VALUE, FLAG_IGNORED},
    {"Node", NO_VALUE, 'N'},
    {"nodes", TEXT_VALUE, 'n'},
    {"noheader", NO_VALUE, 'h'},
    {"partition", TEXT_VALUE, 'p'},
    {"reservation", NO_VALUE, 'T'},
    {"responding", NO_VALUE, 'r'},
    {"sort", TEXT_VALUE, 'S'},
    {"states", TEXT_VALUE, 't'},
    {"summarize", NO_VALUE, 's'},
    {0},
};

struct sinfo_query {
    char *format;
    struct strings states, hosts;
    bool by_name, by_node, is_long, summary, no_heading, of_reasons, of_dead, of_reservations;
};

static void sinfo_query_free(struct sinfo_query *query)
{
    free(query->format);
    strings_free(&query->states);
    strings_free(&query->hosts);
}

static bool take_flag(int flag, const char *value, void *context, struct error *err)
{
    struct sinfo_query *query = context;
    query->by_node |= flag == 'N';
    query->is_long |= flag == 'l';
    query->summary |= flag == 's';
    query->no_heading |= flag == 'h';
    query->of_reasons |= flag == 'R';
    query->of_dead |= flag == 'd';
    query->of_reservations |= flag == 'T';
    if (flag == 't')
        strings_split(&query->states, value, ",");
    if (flag == 'o' || flag == 'O') {
        text_replace(&query->format, text_copy(value));
        query->by_name = flag == 'O';
    }
    return flag != 'n' || hostlist_expand(value, &query->hosts, err);
}

static char *usual_format(const struct sinfo_query *query, const struct node *node)
{
    int width = (int)larger((int64_t)strlen(node->host), (int64_t)strlen("NODELIST"));
    if (query->summary)
        return text_copy("%9P %.5a %.10l %.16F %N");
    if (query->of_reasons)
        return text_copy(query->is_long ? "%20E %12U %19H %6t %N" : "%20E %9u %19H %N");
    if (query->by_node)
        return text_format("%%%dN  %%.6D %%.9P %s", width,
                           query->is_long ? "%.11T %4c %.10z %.6m %.8d %.6w %.8f %20E" : "%6t");
    if (query->is_long)
        return text_copy("%9P %.5a %.10l %.10s %.4r %.8h %.10g %.6D %.11T %N");
    const char *usual = getenv("SINFO_FORMAT");
    return text_copy(usual ? usual : "%9P %.5a %.10l %.6D %.6t %N");
}

static bool print_node(struct sinfo_query *query, struct error *err)
{
    AUTO(node) node = {0};
    AUTO(columns) columns = {.absent = "(null)"};
    if (query->of_reservations)
        return puts("No reservations in the system") >= 0;
    if (!node_look(&node, err))
        return false;
    if (!query->format)
        query->format = usual_format(query, &node);
    if (!(query->by_name ? columns_by_name : columns_by_letter)(node_kinds, query->format, &columns,
                                                                err))
        return false;
    if (query->is_long && !query->no_heading)
        print_slurm_date();
    if (!query->no_heading)
        columns_print(&columns, node_fact, NULL);
    bool chosen = !query->states.count;
    FOR_EACH(state, &query->states)
        chosen |= node_is_in_state(&node, *state);
    chosen &= !query->of_dead && (!query->of_reasons || node.drain_reason);
    if (chosen && (!query->hosts.count || hostlist_names_host(&query->hosts, node.host)))
        columns_print(&columns, node_fact, &node);
    return true;
}

static int run(char **argv, struct error *err)
{
    AUTO(sinfo_query) query = {0};
    AUTO(strings) operands = {0};
    int status;
    if (!flags_read(&sinfo_command, argv, options, take_flag, &query, &operands, &status, err))
        return status;
    return print_node(&query, err) ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct slurm_command sinfo_command = {
    "sinfo",
    "Usage: sinfo [OPTION...]\n\n"
    "Describes this machine as the one node of the partition gpulot.\n\n"
    "  -o, --format '%c %G'    -O, --Format CPUs,Gres    -h, --noheader\n"
    "  -N, --Node    -l, --long    -s, --summarize    -t, --states STATES    -n, --nodes HOSTS\n"
    "  -R, --list-reasons    why the machine is drained, if it is\n\n"
    "Example:\n  sinfo -O NodeHost,CPUsState,Gres,GresUsed\n",
    run,
};
