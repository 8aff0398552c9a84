#include "cluster/slurm/pack/partition.h"

#include <strings.h>

#include "base/process.h"
#include "node/machine/scheduler.h"

/* The features are printed only so that sinfo keeps nodes apart by them. */
#define SINFO_FORMAT "--format=%P|%c|%m|%B|%N|%G|%f"

enum column {
    PARTITION,
    CPUS,
    MEM_MIB,
    MOST_CPUS_PER_NODE,
    NODES,
    GRES,
    COLUMN_COUNT
};

const struct field node_group_fields[] = {
    FIELD(1, node_group, nodes),
    FIELD(2, node_group, gres),
    FIELD(3, node_group, gpu_types),
    FIELD(4, node_group, cpus),
    FIELD(5, node_group, mem_mib),
    FIELD(6, node_group, most_cpus),
    {0},
};

static void read_gpu_types(const char *gres, struct strings *types)
{
    AUTO(strings) items = {0};
    strings_split(&items, gres, ",()");
    FOR_EACH(item, &items) {
        const char *type = text_after(*item, "gpu:");
        AUTO_FREE char *name =
            type && strchr(type, ':') ? text_slice(type, strcspn(type, ":")) : NULL;
        if (name && *name && !strings_contain(types, name))
            strings_add(types, name);
    }
}

static void parse_group(struct partition *partition, char *line, bool only_default)
{
    char *columns[COLUMN_COUNT];
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        if (!(columns[i] = strsep(&line, "|")))
            return;
    struct node_group group = {0};
    if ((only_default && !strchr(columns[PARTITION], '*')) ||
        !text_to_integer(columns[CPUS], 1, INT32_MAX, &group.cpus) ||
        !text_to_integer(columns[MEM_MIB], 0, INT32_MAX, &group.mem_mib))
        return;
    if (!text_to_integer(columns[MOST_CPUS_PER_NODE], 1, group.cpus, &group.most_cpus))
        group.most_cpus = group.cpus;
    group.nodes = text_copy(columns[NODES]);
    group.gres = text_copy(columns[GRES]);
    read_gpu_types(group.gres, &group.gpu_types);
    *LIST_ADD(partition) = group;
}

void partition_parse(struct partition *partition, const char *sinfo_output, bool only_default)
{
    AUTO(strings) lines = {0};
    strings_split(&lines, sinfo_output, "\n");
    FOR_EACH(line, &lines)
        parse_group(partition, *line, only_default);
    if (!partition_smallest_node(partition, NULL).gpus)
        return;
    for (size_t i = partition->count; i--;) {
        if (!gres_count(partition->items[i].gres, "gpu")) {
            pack_release(node_group_fields, &partition->items[i]);
            LIST_DROP(partition, &partition->items[i]);
        }
    }
}

bool partition_query(struct partition *partition, const char *name, struct error *err)
{
    AUTO_FREE char *choice = name ? text_format("--partition=%s", name) : NULL;
    AUTO_FREE char *output = output_of_with_stderr(
        (char *[]){"sinfo", "--noheader", "--exact", SINFO_FORMAT, choice, NULL});
    if (!output)
        return error_set(err,
                         "sinfo did not answer; pack needs a machine that can submit to Slurm");
    if (name && !*output)
        return error_set(err, "Slurm has no partition '%s'; name another with --partition", name);
    partition_parse(partition, output, !name);
    return true;
}

void partition_free(struct partition *partition)
{
    FOR_EACH(group, partition)
        pack_release(node_group_fields, group);
    free(partition->items);
}

void partition_list_types(const struct partition *partition, struct strings *types)
{
    FOR_EACH(group, partition)
        FOR_EACH(type, &group->gpu_types)
            if (!strings_contain(types, *type))
                strings_add(types, *type);
}

const char *partition_find_type(const struct partition *partition, const char *wanted)
{
    if (!wanted || strcasecmp(wanted, "any") == 0)
        return NULL;
    const char *containing = NULL;
    bool is_ambiguous = false;
    FOR_EACH(group, partition) {
        FOR_EACH(type, &group->gpu_types) {
            if (strcasecmp(*type, wanted) == 0)
                return *type;
            if (strcasestr(*type, wanted)) {
                is_ambiguous |= containing && !text_equal(containing, *type);
                containing = *type;
            }
        }
    }
    return is_ambiguous ? NULL : containing;
}

static void keep_smaller_share(struct gpu_share *least, struct gpu_share other)
{
    if (!least->gpus || other.amount * least->gpus < least->amount * other.gpus)
        *least = other;
}

struct node_size partition_smallest_node(const struct partition *partition, const char *type)
{
    struct node_size size = {0};
    AUTO_FREE char *resource = type ? text_format("gpu:%s", type) : text_copy("gpu");
    FOR_EACH(group, partition) {
        int64_t all = smaller(gres_count(group->gres, "gpu"), INT32_MAX);
        int64_t gpus = smaller(gres_count(group->gres, resource), all);
        if (!gpus)
            continue;
        size.most_cpus = size.gpus ? smaller(size.most_cpus, group->most_cpus) : group->most_cpus;
        size.gpus = size.gpus ? smaller(size.gpus, gpus) : gpus;
        keep_smaller_share(&size.cpus, (struct gpu_share){group->cpus, all});
        keep_smaller_share(&size.mem_mib, (struct gpu_share){group->mem_mib, all});
    }
    return size;
}

int64_t share_for_gpus(struct gpu_share share, int64_t gpus)
{
    return share.gpus ? share.amount * gpus / share.gpus : 0;
}
