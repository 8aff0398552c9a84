#include "cluster/slurm/config/proposal.h"

#include <inttypes.h>

#include "cluster/slurm/config/numbering.h"
#include "core/job/units.h"
#include "nvidia/names.h"

static int64_t shards_of(const struct proposal *proposal, size_t index)
{
    const struct gpu *card = &proposal->cards->gpus[index];
    return gpu_usable_mib(card, NO_HOST_MEMORY) / proposal->shard_mib;
}

static int64_t count_shards(const struct proposal *proposal)
{
    int64_t count = 0;
    for (size_t i = 0; i < proposal->cards->gpu_count; i++)
        count += shards_of(proposal, i);
    return count;
}

/* Slurm numbers cards type by type, which matches NVML's order only if equal cards are adjacent. */
static bool can_have_types(const struct sample *cards)
{
    for (size_t i = 2; i < cards->gpu_count; i++)
        for (size_t j = 0; j + 1 < i; j++)
            if (text_equal(cards->gpus[j].name, cards->gpus[i].name) &&
                !text_equal(cards->gpus[i - 1].name, cards->gpus[i].name))
                return false;
    return true;
}

static void write_gres(const struct proposal *proposal, struct buffer *out)
{
    const struct sample *cards = proposal->cards;
    buffer_printf(out, "NodeName=%s AutoDetect=off\n", proposal->node);
    for (size_t i = 0; i < cards->gpu_count; i++) {
        AUTO_FREE char *type = can_have_types(cards) ? type_of_card(&cards->gpus[i]) : NULL;
        buffer_printf(out, "NodeName=%s Name=gpu%s%s File=%s/" CARD_NODE_FORMAT "\n",
                      proposal->node, type ? " Type=" : "", or_empty(type), proposal->device_dir,
                      cards->gpus[i].minor);
    }
    for (size_t i = 0; i < cards->gpu_count; i++)
        if (shards_of(proposal, i))
            buffer_printf(
                out, "NodeName=%s Name=shard Count=%" PRId64 " File=%s/" CARD_NODE_FORMAT "\n",
                proposal->node, shards_of(proposal, i), proposal->device_dir, cards->gpus[i].minor);
}

static void write_slurm(const struct proposal *proposal, struct buffer *out)
{
    const struct sample *cards = proposal->cards;
    buffer_printf(out,
                  "GresTypes=gpu,shard\n"
                  "SelectType=select/cons_tres\n"
                  "CliFilterPlugins=lua\n"
                  "ProctrackType=proctrack/cgroup\n"
                  "TaskPlugin=task/cgroup,task/affinity\n"
                  "# Add the Gres= to the line that the node has.\n"
                  "NodeName=%s Gres=",
                  proposal->node);
    bool typed = can_have_types(cards);
    for (size_t first = 0, i = 1; i <= cards->gpu_count; i++) {
        if (i < cards->gpu_count &&
            (!typed || text_equal(cards->gpus[i].name, cards->gpus[first].name)))
            continue;
        AUTO_FREE char *type = typed ? type_of_card(&cards->gpus[first]) : NULL;
        buffer_printf(out, "gpu:%s%s%zu,", or_empty(type), type ? ":" : "", i - first);
        first = i;
    }
    buffer_printf(out, "shard:%" PRId64 "\n", count_shards(proposal));
}

static void write_cgroup(const struct proposal *proposal, struct buffer *out)
{
    (void)proposal;
    buffer_add_text(out, "ConstrainDevices=yes\n");
}

static void write_plugstack(const struct proposal *proposal, struct buffer *out)
{
    bool in_gib = proposal->shard_mib % 1024 == 0;
    buffer_printf(out, "required %s shard=%" PRId64 "%s\n", proposal->plugin_path,
                  proposal->shard_mib / (in_gib ? 1024 : 1), in_gib ? "G" : "M");
}

const struct proposed_file proposed_files[] = {
    {"gres.conf", write_gres},
    {"slurm.conf", write_slurm},
    {"cgroup.conf", write_cgroup},
    {"plugstack.conf", write_plugstack},
    {0},
};

bool proposal_check(const struct proposal *proposal, struct error *err)
{
    static const char in_names[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-[],";
    if (!*proposal->node || proposal->node[strspn(proposal->node, in_names)])
        return error_set(err, "'%s' is not the name of a node, or a list such as gpu[01-16]",
                         proposal->node);
    for (size_t i = 0; i < proposal->cards->gpu_count; i++)
        if (proposal->cards->gpus[i].lost)
            return error_set(err, "GPU %zu does not answer; check it with nvidia-smi", i);
    if (proposal->cards->gpu_count == 1 && proposal->cards->gpus[0].unified)
        return error_set(err,
                         "this GPU uses the host's memory, so it has none to divide into shards");
    return count_shards(proposal) ||
           error_set(err, "no GPU here has room for a shard of %s; choose a smaller --shard",
                     size_label(proposal->shard_mib).text);
}
