#include "compat/commands/node.h"

#include <inttypes.h>
#include <strings.h>

#include "base/process.h"
#include "node/machine/survey.h"
#include "queue/client/admission.h"
#include "queue/client/client.h"

enum node_fact {
    NODE_HOST,
    NODE_CPUS,
    NODE_USED_CPUS,
    NODE_CPUS_BY_STATE,
    NODE_SHAPE,
    NODE_MEMORY,
    NODE_USED_MEMORY,
    NODE_FREE_MEMORY,
    NODE_GRES,
    NODE_USED_GRES,
    NODE_COUNT_BY_USE,
    NODE_COUNT_BY_STATE,
    NODE_STATE,
    NODE_SHORT_STATE,
    NODE_UPPERCASE_STATE,
    NODE_PARTITION, /* from here on, the same on every machine */
    NODE_DEFAULT_PARTITION,
    NODE_UP,
    NODE_ONE,
    NODE_INFINITE,
    NODE_NONE,
    NODE_NULL,
    NODE_FACT_COUNT
};

static const char *const constants[NODE_FACT_COUNT] = {
    [NODE_PARTITION] = "gpulot",
    [NODE_DEFAULT_PARTITION] = "gpulot*",
    [NODE_UP] = "up",
    [NODE_ONE] = "1",
    [NODE_INFINITE] = "infinite",
    [NODE_NONE] = "none",
    [NODE_NULL] = "(null)",
};

const struct column_kind node_kinds[] = {
    {"AllocMem", 0, NODE_USED_MEMORY, "ALLOCMEM"},
    {"Available", 'a', NODE_UP, "AVAIL"},
    {"CPUs", 'c', NODE_CPUS, "CPUS"},
    {"CPUsState", 'C', NODE_CPUS_BY_STATE, "CPUS(A/I/O/T)"},
    {"Features", 'f', NODE_NULL, "AVAIL_FEATURES"},
    {"FreeMem", 'e', NODE_FREE_MEMORY, "FREE_MEM"},
    {"Gres", 'G', NODE_GRES, "GRES"},
    {"GresUsed", 0, NODE_USED_GRES, "GRES_USED"},
    {"Memory", 'm', NODE_MEMORY, "MEMORY"},
    {"NodeAddr", 'o', NODE_HOST, "NODE_ADDR"},
    {"NodeAI", 'A', NODE_COUNT_BY_USE, "NODES(A/I)"},
    {"NodeAIOT", 'F', NODE_COUNT_BY_STATE, "NODES(A/I/O/T)"},
    {"NodeHost", 'n', NODE_HOST, "HOSTNAMES"},
    {"NodeList", 'N', NODE_HOST, "NODELIST"},
    {"Nodes", 'D', NODE_ONE, "NODES"},
    {"Partition", 'P', NODE_DEFAULT_PARTITION, "PARTITION"},
    {"PartitionName", 'R', NODE_PARTITION, "PARTITION"},
    {"Reason", 'E', NODE_NONE, "REASON"},
    {"SocketCoreThread", 'z', NODE_SHAPE, "S:C:T"},
    {"StateCompact", 't', NODE_SHORT_STATE, "STATE"},
    {"StateLong", 'T', NODE_STATE, "STATE"},
    {"Time", 'l', NODE_INFINITE, "TIMELIMIT"},

    {"CPUAlloc", 0, NODE_USED_CPUS},
    {"CPUTot", 0, NODE_CPUS},
    {"NodeHostName", 0, NODE_HOST},
    {"NodeName", 0, NODE_HOST},
    {"Partitions", 0, NODE_PARTITION},
    {"RealMemory", 0, NODE_MEMORY},
    {"State", 0, NODE_UPPERCASE_STATE},
    {0},
};

bool node_look(struct node *node, struct error *err)
{
    AUTO(client) client = {0};
    AUTO(admission) admission = {&client.machine};
    struct survey survey;
    if (!client_open_strictly(&client, err) || !admission_find_cards(&admission, err) ||
        !survey_take(&client.machine, &survey, err))
        return false;
    const struct room *room = &survey.room;
    *node = (struct node){
        short_host_name(),   room->cpus.total,    smaller(room->cpus.taken, room->cpus.total),
        room->mem_mib.total, room->mem_mib.taken, card_count(admission.cards),
    };
    for (size_t i = 0; i < room->card_count; i++)
        node->used_gpus += admission.cards & card_bit(i) && room->cards[i].claims;
    return true;
}

void node_free(struct node *node)
{
    free(node->host);
}

static const char *state_of(const struct node *node, enum node_fact spelling)
{
    static const char *const names[][3] = {
        {"idle", "idle", "IDLE"},
        {"mixed", "mix", "MIXED"},
        {"allocated", "alloc", "ALLOCATED"},
    };
    return names[(node->used_cpus > 0) + (node->used_cpus == node->cpus)][spelling - NODE_STATE];
}

bool node_is_in_state(const struct node *node, const char *state)
{
    return !strcasecmp(state, state_of(node, NODE_STATE)) ||
           !strcasecmp(state, state_of(node, NODE_SHORT_STATE));
}

char *node_fact(const void *row, int fact)
{
    const struct node *node = row;
    bool busy = node->used_cpus > 0;
    switch (fact) {
    case NODE_HOST:
        return text_copy(node->host);
    case NODE_CPUS:
    case NODE_USED_CPUS:
        return text_format("%" PRId64, fact == NODE_CPUS ? node->cpus : node->used_cpus);
    case NODE_CPUS_BY_STATE:
        return text_format("%" PRId64 "/%" PRId64 "/0/%" PRId64, node->used_cpus,
                           node->cpus - node->used_cpus, node->cpus);
    case NODE_SHAPE:
        return text_format("1:%" PRId64 ":1", node->cpus);
    case NODE_MEMORY:
    case NODE_USED_MEMORY:
        return text_format("%" PRId64, fact == NODE_MEMORY ? node->mem_mib : node->used_mem_mib);
    case NODE_FREE_MEMORY:
        return text_format("%" PRId64, larger(0, node->mem_mib - node->used_mem_mib));
    case NODE_GRES:
    case NODE_USED_GRES:
        if (!node->gpus)
            return text_copy(constants[NODE_NULL]);
        return text_format("gpu:%" PRId64, fact == NODE_GRES ? node->gpus : node->used_gpus);
    case NODE_COUNT_BY_USE:
    case NODE_COUNT_BY_STATE:
        return text_format("%d/%d%s", busy, !busy, fact == NODE_COUNT_BY_USE ? "" : "/0/1");
    case NODE_STATE:
    case NODE_SHORT_STATE:
    case NODE_UPPERCASE_STATE:
        return text_copy(state_of(node, fact));
    default:
        return text_copy(constants[fact]);
    }
}
