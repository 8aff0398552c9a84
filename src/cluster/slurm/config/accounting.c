#include "cluster/slurm/config/accounting.h"

#include <inttypes.h>
#include <math.h>
#include <strings.h>

#include "base/process.h"
#include "compat/commands/hostlist.h"

#define TRACKED "AccountingStorageTRES"
#define WEIGHTS "TRESBillingWeights"
#define GPUS "gres/gpu"
#define SHARDS "gres/shard"

enum {
    MOST_LIMITS_SHOWN = 20
};

/* What a list such as "cpu=8,gres/gpu=2,gres/gpu:a100=1" says of one resource. */
struct amounts {
    bool found;
    double sum, least;
};

static bool node_has_type(const struct site *site, const char *type)
{
    FOR_EACH(declared, &site->gpu.declared)
        if (strcasecmp(or_empty(declared->type), type) == 0)
            return true;
    return !site->gpu.declared.count;
}

/* An entry with a type counts if the node has that type. */
static struct amounts amounts_of(const struct site *site, const char *list, const char *resource)
{
    struct amounts amounts = {0};
    AUTO(strings) entries = {0};
    strings_split(&entries, or_empty(list), ", ");
    FOR_EACH(entry, &entries) {
        char *value = *entry, *type = strsep(&value, "="), *name = strsep(&type, ":");
        if (strcasecmp(name, resource) != 0 || (type && !node_has_type(site, type)))
            continue;
        double amount = strtod(or_empty(value), NULL);
        amount = isfinite(amount) ? amount : 0;
        amounts.least = amounts.found && amounts.least < amount ? amounts.least : amount;
        amounts.sum += amount;
        amounts.found = true;
    }
    return amounts;
}

static bool tracks(const struct site *site, const char *resource)
{
    return amounts_of(site, conf_value(&site->slurm, TRACKED), resource).found;
}

static bool has_database(const struct site *site)
{
    return conf_lists(&site->slurm, "AccountingStorageType", "slurmdbd");
}

static char *tracking_line(const struct site *site)
{
    AUTO(strings) tracked = {0};
    strings_split(&tracked, or_empty(conf_value(&site->slurm, TRACKED)), ", ");
    if (!conf_lists(&site->slurm, TRACKED, "gpu"))
        strings_add(&tracked, GPUS);
    if (!conf_lists(&site->slurm, TRACKED, "shard"))
        strings_add(&tracked, SHARDS);
    AUTO_FREE char *list = strings_join(&tracked, ",");
    return text_format(TRACKED "=%s", list);
}

/* A node set may choose its nodes by their features, so it counts as having this one. */
static bool may_have_node(const struct site *site, const char *list)
{
    AUTO(strings) nodes = {0};
    AUTO(error) ignored = {0};
    if (strcasecmp(list, "ALL") == 0 || !hostlist_expand(list, &nodes, &ignored))
        return true;
    FOR_EACH(line, &site->slurm)
        if (conf_line_starts(line, "NodeSet") && strings_contain(&nodes, line->values.items[0]))
            return true;
    return !site->node_place || strings_contain(&nodes, site->node);
}

/* A partition of this node that bills GPUs and not shards. */
struct unbilled {
    const struct conf_line *partition;
    const char *weights;
    double gpu_weight;
};

struct unbilled_list {
    LIST(struct unbilled);
};
DEFINE_LIST_FREE(unbilled_list);

static void find_unbilled(const struct site *site, struct unbilled_list *found)
{
    const char *default_weights = NULL, *default_nodes = "";
    FOR_EACH(line, &site->slurm) {
        if (!conf_line_starts(line, "PartitionName"))
            continue;
        const char *weights = conf_line_value(line, WEIGHTS);
        const char *nodes = conf_line_value(line, "Nodes");
        weights = weights ? weights : default_weights;
        nodes = nodes ? nodes : default_nodes;
        double gpu_weight = amounts_of(site, weights, GPUS).sum;
        if (strcasecmp(line->values.items[0], "DEFAULT") == 0) {
            default_weights = weights;
            default_nodes = nodes;
        } else if (gpu_weight > 0 && !amounts_of(site, weights, SHARDS).found &&
                   may_have_node(site, nodes)) {
            *LIST_ADD(found) = (struct unbilled){line, weights, gpu_weight};
        }
    }
}

/* All of a card's shards cost what the card does. */
static char *weights_with_shards(const struct unbilled *unbilled, int64_t card_shards)
{
    return text_format(WEIGHTS "=\"%s," SHARDS "=%g\"", unbilled->weights,
                       unbilled->gpu_weight / (double)card_shards);
}

void accounting_write(const struct site *site, int64_t card_shards, struct buffer *out)
{
    AUTO_FREE char *tracking = tracking_line(site);
    if (!has_database(site)) {
        buffer_printf(out,
                      "# With slurmdbd, track shards too, and limit and bill %" PRId64
                      " of them as one GPU.\n#%s\n",
                      card_shards, tracking);
        return;
    }
    buffer_printf(out, "%s\n", tracking);
    AUTO(unbilled_list) list = {0};
    find_unbilled(site, &list);
    if (list.count)
        buffer_add_text(out, "# Put the weights on the line that the partition has.\n");
    FOR_EACH(unbilled, &list) {
        AUTO_FREE char *weights = weights_with_shards(unbilled, card_shards);
        buffer_printf(out, "PartitionName=%s %s\n", unbilled->partition->values.items[0], weights);
    }
}

void accounting_review(const struct site *site, int64_t card_shards, struct review *review)
{
    bool tracks_gpus = tracks(site, GPUS);
    AUTO_FREE char *tracking = tracking_line(site);
    if (!tracks(site, SHARDS) && tracks_gpus)
        review_add(&review->problems,
                   "%s: GPUs are accounted and shards are not, so shares escape every limit and "
                   "all billing on " GPUS "; set %s",
                   site->slurm_path, tracking);
    else if (!tracks(site, SHARDS) && has_database(site))
        review_add(&review->notes, "%s: neither GPUs nor shards are accounted; set %s",
                   site->slurm_path, tracking);
    AUTO(unbilled_list) list = {0};
    find_unbilled(site, &list);
    FOR_EACH(unbilled, &list) {
        AUTO_FREE char *weights = weights_with_shards(unbilled, card_shards);
        review_add(&review->problems,
                   "%s: partition %s bills GPUs and not shards, so shares are free; give it %s",
                   unbilled->partition->place, unbilled->partition->values.items[0], weights);
    }
    if (tracks_gpus && !site->detects)
        review_add(&review->notes,
                   "%s: without AutoDetect=nvml, Slurm records no gres/gpumem or gres/gpuutil",
                   site->gres_path);
}

/* The columns to ask sacctmgr for: first those that name a row, and then its limits. */
static const struct {
    const char *entity, *columns;
    size_t naming_columns;
} tables[] = {
    [LIMITS_OF_QOS] = {"qos",
                       "Name,GrpTRES,GrpTRESMins,GrpTRESRunMins,MaxTRES,MaxTRESMins,MaxTRESPerNode,"
                       "MaxTRESPerUser,MaxTRESPerAccount",
                       1},
    [LIMITS_OF_ASSOCIATIONS] = {"associations",
                                "Cluster,Account,User,Partition,GrpTRES,GrpTRESMins,GrpTRESRunMins,"
                                "MaxTRES,MaxTRESMins,MaxTRESPerNode",
                                4},
};

/* The words that select a row after `sacctmgr modify`. */
static char *selection_of(enum limit_holder holder, const struct strings *cells)
{
    AUTO(strings) words = {0};
    char *const *cell = cells->items;
    bool is_user = holder == LIMITS_OF_ASSOCIATIONS && *cell[2];
    strings_add(&words, holder == LIMITS_OF_QOS ? "qos" : is_user ? "user" : "account");
    strings_add(&words, "where");
    strings_take(&words, text_format("name=%s", cell[holder == LIMITS_OF_QOS ? 0 : 1 + is_user]));
    if (holder == LIMITS_OF_ASSOCIATIONS)
        strings_take(&words, text_format("cluster=%s", cell[0]));
    if (is_user) {
        strings_take(&words, text_format("account=%s", cell[1]));
        strings_take(&words, text_format("partition=%s", *cell[3] ? cell[3] : "\"\""));
    }
    return strings_shell_line(&words);
}

void accounting_review_table(const struct site *site, int64_t card_shards, enum limit_holder holder,
                             const char *table, struct review *review)
{
    AUTO(strings) columns = {0};
    AUTO(strings) rows = {0};
    strings_split(&columns, tables[holder].columns, ",");
    strings_split(&rows, table, "\r\n");
    size_t found = 0;
    FOR_EACH(row, &rows) {
        AUTO(strings) cells = {0};
        for (char *rest = *row; rest;)
            strings_add(&cells, strsep(&rest, "|"));
        for (size_t i = tables[holder].naming_columns;
             i < columns.count && cells.count == columns.count; i++) {
            struct amounts gpus = amounts_of(site, cells.items[i], GPUS);
            if (!gpus.found || amounts_of(site, cells.items[i], SHARDS).found ||
                ++found > MOST_LIMITS_SHOWN)
                continue;
            AUTO_FREE char *selection = selection_of(holder, &cells);
            review_add(&review->problems,
                       "shares escape a limit of %.0f on " GPUS
                       "; run: sacctmgr modify %s set %s=" SHARDS "=%.0f",
                       gpus.least, selection, columns.items[i], gpus.least * (double)card_shards);
        }
    }
    if (found > MOST_LIMITS_SHOWN)
        review_add(&review->problems, "shares escape %zu more such limits; check again after these",
                   found - MOST_LIMITS_SHOWN);
}

void accounting_review_limits(const struct site *site, int64_t card_shards, struct review *review)
{
    if (!has_database(site) || !tracks(site, GPUS))
        return;
    AUTO_FREE char *conf = text_format("SLURM_CONF=%s", site->slurm_path);
    AUTO_FREE char *cluster =
        text_format("cluster=%s", or_empty(conf_value(&site->slurm, "ClusterName")));
    for (enum limit_holder holder = 0; holder < COUNT(tables); holder++) {
        AUTO_FREE char *format = text_format("format=%s", tables[holder].columns);
        /* WOPLimits leaves out those that an association only inherits. */
        AUTO_FREE char *table =
            output_of((char *[]){"env", conf, "sacctmgr", "--noheader", "--parsable2", "show",
                                 (char *)tables[holder].entity, format,
                                 holder == LIMITS_OF_QOS ? NULL : "WOPLimits", cluster, NULL});
        if (!table) {
            review_add(&review->notes,
                       "`sacctmgr show %s` gave no answer, so see for yourself that each limit "
                       "on " GPUS " has one on " SHARDS ", of %" PRId64 " for each GPU",
                       tables[holder].entity, card_shards);
            return;
        }
        accounting_review_table(site, card_shards, holder, table, review);
    }
}
