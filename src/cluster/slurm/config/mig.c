#include "cluster/slurm/config/mig.h"

#include "base/file.h"
#include "cluster/slurm/config/numbering.h"
#include "compat/commands/hostlist.h"

bool mig_is_used(const struct sample *cards)
{
    for (size_t i = 0; i < cards->gpu_count; i++)
        if (cards->gpus[i].partitioned)
            return true;
    return false;
}

char *mig_files(const char *device_dir, const struct gpu *instance)
{
    AUTO(strings) nodes = {0};
    strings_take(&nodes, nvidia_node_path(device_dir, instance->minor));
    nvidia_list_instance_nodes(device_dir, instance->minor, instance->instance - 1, &nodes);
    return nodes.count > 1 ? strings_join(&nodes, ",") : NULL;
}

char *mig_type(const struct sample *cards, const struct gpu *instance)
{
    AUTO_FREE char *card = type_of_card(&cards->gpus[instance->parent]);
    AUTO_FREE char *own = type_of_card(instance);
    const char *profile = strstr(own, "mig_");
    return profile ? text_format("%s_%s", card, profile + strlen("mig_"))
                   : text_format("%s_%" PRId64 "mib", card, instance->total_mib);
}

/* By the first of its capability nodes, which is that of the GPU instance. */
static bool names_instance(const struct listed *listed, const char *device_dir,
                           const struct gpu *instance)
{
    AUTO(strings) own = {0};
    AUTO(strings) files = {0};
    AUTO(error) ignored = {0};
    if (!listed->parts || !hostlist_expand(listed->parts, &files, &ignored))
        return false;
    nvidia_list_instance_nodes(device_dir, instance->minor, instance->instance - 1, &own);
    FOR_EACH(file, &files)
        if (own.count && text_equal(path_base(*file), path_base(own.items[0])))
            return true;
    return false;
}

/* Returns the instances that gres.conf lists. */
static card_set review_listed(const struct site *site, const struct node_gpus *gpus,
                              struct review *review)
{
    const struct sample *cards = gpus->cards;
    card_set all_listed = 0;
    FOR_EACH(listed, &site->gpu.listed) {
        const struct gpu *card =
            listed->file ? card_of_minor(cards, nvidia_minor_of_file(listed->file)) : NULL;
        card_set named = 0;
        for (size_t i = cards->card_count; i < cards->gpu_count; i++)
            if (names_instance(listed, gpus->device_dir, &cards->gpus[i]))
                named |= card_bit(i);
        if (card && card->partitioned && !listed->parts)
            review_add(&review->problems,
                       "%s: %s is in MIG mode, so only its instances can run jobs; " SEE_CONFIG,
                       listed->place, listed->file);
        else if (card && listed->parts && !named && strstr(listed->parts, CAPABILITY_NODE_PREFIX))
            review_add(&review->problems, "%s: %s has no such MIG instance now; " SEE_CONFIG,
                       listed->place, listed->file);
        all_listed |= named;
    }
    return all_listed;
}

void mig_review(const struct site *site, const struct node_gpus *gpus, struct review *review)
{
    const struct sample *cards = gpus->cards;
    card_set listed = review_listed(site, gpus, review);
    if (!mig_is_used(cards))
        return;
    for (size_t i = cards->card_count; i < cards->gpu_count && !site->detects; i++)
        if (gpus->offered & card_bit(i) & ~listed)
            review_add(&review->notes,
                       "%s: GPU %zu (%s) is missing, so no job gets it; " SEE_CONFIG,
                       site->gres_path, i, cards->gpus[i].name);
    if (site->detects && resource_declared_count(&site->shard))
        review_add(&review->problems,
                   "%s: with AutoDetect on a node that has MIG instances, the plugin cannot tell "
                   "which card a share is on, and fails the job; " SEE_CONFIG,
                   site->gres_path);
    if ((listed || site->detects) && !site_constrains_devices(site))
        review_add(&review->problems,
                   "%s: only TaskPlugin=task/cgroup with ConstrainDevices=yes keeps a job on its "
                   "MIG instance; the plugin does not",
                   site->cgroup_path);
}
