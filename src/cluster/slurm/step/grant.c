#include "cluster/slurm/step/grant.h"

#include "base/env.h"
#include "compat/commands/hostlist.h"

bool grant_read(const struct step_facts *step, struct grant *grant, struct error *err)
{
    /* The other of the two is inherited, perhaps from another node or another job. */
    const char *name = step->has_all ? JOB_GPUS : STEP_GPUS;
    const char *shards = env_get(&step->env, "SLURM_SHARDS_ON_NODE");
    strings_split(&grant->numbers, or_empty(env_get(&step->env, name)), ",");
    FOR_EACH(number, &grant->numbers)
        if (!text_to_integer(*number, 0, INT32_MAX, &(int64_t){0}))
            return error_set(err, "cannot read %s=%s", name, env_get(&step->env, name));
    if (shards && !text_to_integer(shards, 0, INT32_MAX, &grant->shards))
        return error_set(err, "cannot read SLURM_SHARDS_ON_NODE=%s", shards);
    return !grant->shards || grant->numbers.count ||
           error_set(err, "Slurm granted shards, but not on any GPU; gres.conf needs File=");
}

bool grant_settle(struct grant *grant, int64_t card_shards, struct error *err)
{
    if (grant->numbers.count > 1 && grant->shards == card_shards)
        grant->shards = 0;
    return !grant->shards || grant->numbers.count == 1 ||
           error_set(err,
                     "its shards are on %zu GPUs, and only those of one can be capped; ask for "
                     "fewer shards, or for whole GPUs",
                     grant->numbers.count);
}

void grant_free(struct grant *grant)
{
    strings_free(&grant->numbers);
}

/* The address is "top.leaf.node7" where its pattern is "switch.switch.node". */
const char *grant_node(const struct strings *env)
{
    const char *address = or_empty(env_get(env, "SLURM_TOPOLOGY_ADDR"));
    for (const char *c = or_empty(env_get(env, "SLURM_TOPOLOGY_ADDR_PATTERN")); *c; c++)
        if (*c == '.' && strchr(address, '.'))
            address = strchr(address, '.') + 1;
    return address;
}

/* Reads "shard:2(IDX:0)" and "nic:1,shard:a100:2(2/7,0/7)". */
static int64_t count_shards(const char *gres)
{
    AUTO(buffer) bare = {0};
    bool inside = false;
    for (const char *c = gres; *c; c++) {
        inside |= *c == '(';
        buffer_add(&bare, c, !inside);
        inside &= *c != ')';
    }
    AUTO(strings) items = {0};
    strings_split(&items, or_empty(bare.data), ", ");
    int64_t total = 0, count;
    FOR_EACH(item, &items)
        if (text_after(*item, "shard:") &&
            text_to_integer(strrchr(*item, ':') + 1, 0, INT32_MAX, &count))
            total += count;
    return total;
}

bool grant_job_shards(const char *report, int64_t job_id, const char *node, int64_t *shards)
{
    AUTO(strings) lines = {0};
    strings_split(&lines, report, "\n");
    /* Asked for the first job of an array or a heterogeneous job, scontrol shows them all. */
    bool is_ours = false;
    FOR_EACH(line, &lines) {
        if (text_after(*line, "JobId="))
            is_ours = strtoll(text_after(*line, "JobId="), NULL, 10) == job_id;
        const char *list = text_after(*line + strspn(*line, " "), "Nodes=");
        const char *gres = strstr(*line, " GRES=");
        if (!is_ours || !list || !gres)
            continue;
        AUTO_FREE char *folded = text_slice(list, strcspn(list, " "));
        AUTO(strings) nodes = {0};
        AUTO(error) ignored = {0};
        if (hostlist_expand(folded, &nodes, &ignored) && strings_contain(&nodes, node)) {
            *shards = count_shards(gres + strlen(" GRES="));
            return true;
        }
    }
    return false;
}
