#include "cluster/slurm/config/review.h"

#include <inttypes.h>

#include "base/file.h"
#include "cluster/slurm/config/accounting.h"
#include "cluster/slurm/config/mig.h"
#include "cluster/slurm/config/numbering.h"
#include "cluster/slurm/config/plugin_options.h"
#include "cluster/slurm/config/plugin_program.h"
#include "core/job/units.h"
#include "nvidia/devices.h"

struct facts {
    const struct site *site;
    const struct plugstack *plugstack;
    const struct sample *cards;
    card_set offered;
    struct numbering numbering;
    bool detects_instances; /* AutoDetect finds MIG instances, so `numbering` is not Slurm's */
    int64_t shard_mib;      /* 0 unless the plugin is in order */
    struct review *review;
};

static bool plugin_exists(const struct facts *facts, const char *name)
{
    if (*name == '/')
        return file_exists(name);
    /* Slurm looks for any other name in PluginDir, whose default is compiled in. */
    AUTO(strings) directories = {0};
    strings_split(&directories, or_empty(conf_value(&facts->site->slurm, "PluginDir")), ":");
    FOR_EACH(directory, &directories) {
        AUTO_FREE char *path = path_join(*directory, name);
        if (file_exists(path))
            return true;
    }
    return !directories.count;
}

static void review_plugin(struct facts *facts)
{
    const char *place = facts->plugstack->place;
    const struct strings *words = &facts->plugstack->words;
    struct strings *problems = &facts->review->problems;
    struct plugin_options options;
    AUTO(error) err = {0};
    if (!place)
        return;
    if (!plugin_exists(facts, words->items[1]))
        review_add(problems,
                   "%s: %s does not exist; install gpulot there, built with Slurm's headers", place,
                   words->items[1]);
    else if (!plugin_options_parse(words->items + 2, words->count - 2, &options, &err))
        review_add(problems, "%s: every job will fail: %s", place, err.message);
    else
        facts->shard_mib = options.shard_mib;
    /* A program that is missing here may be on the nodes. */
    AUTO_FREE char *program = plugin_program_path(words->items[1]);
    if (*program == '/' && file_exists(program) && !plugin_program_is_safe(program, &err))
        review_add(problems, "%s: every job will fail: %s", place, err.message);
    if (!text_equal(words->items[0], "required"))
        review_add(
            problems,
            "%s: the plugin is '%s', so jobs would silently run uncapped if it did not load, as "
            "after an upgrade of Slurm; make it 'required'",
            place, words->items[0]);
}

/* Returns whether Slurm knows of any GPU here. */
static bool review_definitions(const struct facts *facts)
{
    const struct site *site = facts->site;
    struct strings *problems = &facts->review->problems;
    const char *effect = facts->shard_mib ? "the plugin hides all its GPUs from every job"
                                          : "every job can use all its GPUs";
    if (!conf_lists(&site->slurm, "GresTypes", "gpu"))
        review_add(problems,
                   "%s: no GRES is defined for %s (GresTypes lacks gpu), so %s; " SEE_CONFIG,
                   site->slurm_path, site->node, effect);
    else if (!resource_declared_count(&site->gpu))
        review_add(problems,
                   "%s: no GRES is defined for %s (it has no Gres=gpu), so %s; " SEE_CONFIG,
                   site->node_place, site->node, effect);
    else if (!site->gpu.listed.count && !site->detects)
        review_add(problems, "%s: no GRES is defined for %s (no line has Name=gpu); " SEE_CONFIG,
                   site->gres_path, site->node);
    else
        return true;
    return false;
}

static void review_devices(const struct facts *facts)
{
    const struct site *site = facts->site;
    struct strings *problems = &facts->review->problems;
    AUTO(strings) seen = {0};
    FOR_EACH(listed, &site->gpu.listed) {
        if (!listed->file && !site->detects)
            review_add(problems,
                       "%s: Name=gpu has no File=, so Slurm cannot tell a job which GPU it has",
                       listed->place);
        if (!listed->file || listed->parts)
            continue;
        if (!card_of_minor(facts->cards, nvidia_minor_of_file(listed->file)))
            review_add(problems, "%s: %s is not a working GPU of this node", listed->place,
                       listed->file);
        else if (strings_contain(&seen, path_base(listed->file)))
            review_add(problems, "%s: %s is listed twice", listed->place, listed->file);
        strings_add(&seen, path_base(listed->file));
    }
    if (!facts->detects_instances &&
        resource_declared_count(&site->gpu) > (int64_t)facts->numbering.count)
        review_add(problems,
                   "%s: Gres= declares %" PRId64
                   " GPUs, but %s lists %zu of the types that it names, so "
                   "Slurm will drain the node",
                   site->node_place, resource_declared_count(&site->gpu), site->gres_path,
                   facts->numbering.count);
}

static bool is_listed(const struct site *site, int64_t minor)
{
    FOR_EACH(listed, &site->gpu.listed)
        if (listed->file && nvidia_minor_of_file(listed->file) == minor)
            return true;
    return site->detects;
}

static void review_missing_card(const struct facts *facts, size_t index)
{
    const struct site *site = facts->site;
    const struct gpu *card = &facts->cards->gpus[index];
    bool listed = is_listed(site, card->minor);
    const char *effect = "every job can reach it, even with ConstrainDevices=yes; add it, or load "
                         "gpulot's plugin";
    if (facts->shard_mib)
        effect = "no job gets it; the plugin hides it";
    else if (card->display || !(facts->offered & card_bit(index)))
        effect = "every job can reach it, even with ConstrainDevices=yes, and CUDA counts it; load "
                 "gpulot's plugin, which hides it";
    review_add(facts->shard_mib ? &facts->review->notes : &facts->review->problems,
               "%s: GPU %zu (" CARD_NODE_FORMAT ", %s) is missing from %s, so %s",
               listed ? site->node_place : site->gres_path, index, card->minor, card->name,
               listed ? "the node's Gres=" : "gres.conf", effect);
}

/* Compares the whole cards that Slurm gives to jobs with those that it should. */
static void review_choice_of_cards(const struct facts *facts)
{
    for (size_t i = 0; i < facts->cards->card_count; i++) {
        const struct gpu *card = &facts->cards->gpus[i];
        if (!*card->name || card->partitioned)
            continue;
        if (numbering_of_minor(&facts->numbering, card->minor) < 0)
            review_missing_card(facts, i);
        else if (!(facts->offered & card_bit(i)))
            review_add(&facts->review->notes,
                       "%s: jobs get GPU %zu (" CARD_NODE_FORMAT ", %s), although %s; " SEE_CONFIG,
                       facts->site->gres_path, i, card->minor, card->name, why_not_offered(card));
    }
}

static void review_order(const struct facts *facts)
{
    AUTO(buffer) slurms = {0};
    AUTO(buffer) nvmls = {0};
    const struct gpu *previous = NULL;
    bool differs = false;
    FOR_EACH(device, &facts->numbering) {
        const struct gpu *card = card_of_minor(facts->cards, device->minor);
        if (!card || card->partitioned || card == previous)
            continue;
        buffer_printf(&slurms, " " CARD_NODE_FORMAT, card->minor);
        differs |= previous && card < previous;
        previous = card;
    }
    for (size_t i = 0; i < facts->cards->card_count; i++)
        if (!facts->cards->gpus[i].partitioned &&
            numbering_of_minor(&facts->numbering, facts->cards->gpus[i].minor) >= 0)
            buffer_printf(&nvmls, " " CARD_NODE_FORMAT, facts->cards->gpus[i].minor);
    if (differs)
        review_add(
            facts->shard_mib ? &facts->review->notes : &facts->review->problems,
            "%s: Slurm's order of the GPUs (%s) differs from NVML's (%s), so its numbers name "
            "other cards than nvidia-smi's and CUDA's%s; " SEE_CONFIG,
            facts->site->gres_path, slurms.data + 1, nvmls.data + 1,
            facts->shard_mib ? ", though the plugin gives each job the right ones" : "");
}

static void review_constraint(const struct facts *facts)
{
    const struct site *site = facts->site;
    if (site_constrains_devices(site))
        return;
    bool has_task_plugin = conf_lists(&site->slurm, "TaskPlugin", "cgroup");
    review_add(facts->shard_mib ? &facts->review->notes : &facts->review->problems,
               "%s: devices are not constrained (%s), so %s",
               has_task_plugin ? site->cgroup_path : site->slurm_path,
               has_task_plugin ? "ConstrainDevices=yes is missing"
                               : "that takes TaskPlugin=task/cgroup, and ConstrainDevices=yes in "
                                 "cgroup.conf",
               facts->shard_mib ? "only the plugin keeps jobs off each other's GPUs"
                                : "any job can use any GPU; set that, or load gpulot's plugin");
}

static void review_shard_counts(const struct facts *facts)
{
    const struct site *site = facts->site;
    int64_t listed_count = 0;
    FOR_EACH(listed, &site->shard.listed)
        listed_count += listed->count;
    if (site->shard.listed.count && listed_count != resource_declared_count(&site->shard))
        review_add(&facts->review->problems,
                   "%s: Gres= declares %" PRId64 " shards, but %s has %" PRId64 "; make them agree",
                   site->node_place, resource_declared_count(&site->shard), site->gres_path,
                   listed_count);
    FOR_EACH(device, &facts->numbering) {
        const struct gpu *card = card_of_minor(facts->cards, device->minor);
        int64_t usable_mib = card ? gpu_usable_mib(card, NO_HOST_MEMORY) : 0;
        int64_t *fewest = &facts->review->card_shards;
        if (device->shards && (!*fewest || device->shards < *fewest))
            *fewest = device->shards;
        if (!facts->shard_mib || !device->shards || usable_mib <= 0)
            continue;
        int64_t fitting = usable_mib / facts->shard_mib;
        if (device->shards > fitting || device->shards * 2 <= fitting)
            review_add(device->shards > fitting ? &facts->review->problems : &facts->review->notes,
                       "%s: " CARD_NODE_FORMAT " has %" PRId64 " shard%s of %s, but %" PRId64
                       " fit in its "
                       "%s; change the count, or shard= at %s",
                       site->gres_path, card->minor, device->shards, plural(device->shards),
                       size_label(facts->shard_mib).text, fitting, size_label(usable_mib).text,
                       facts->plugstack->place);
    }
}

static bool has_whole_card(const struct sample *cards)
{
    for (size_t i = 0; i < cards->card_count; i++)
        if (!cards->gpus[i].partitioned)
            return true;
    return false;
}

static void review_shards(const struct facts *facts)
{
    const struct site *site = facts->site;
    struct review *review = facts->review;
    review_shard_counts(facts);
    if (!resource_declared_count(&site->shard)) {
        if (has_whole_card(facts->cards))
            review_add(&review->notes,
                       "%s: %s has no shards, so jobs get whole GPUs only; " SEE_CONFIG,
                       site->node_place, site->node);
        return;
    }
    if (!conf_lists(&site->slurm, "GresTypes", "shard"))
        review_add(&review->problems, "%s: GresTypes lacks shard; add it", site->slurm_path);
    if (conf_value(&site->slurm, "SelectType") &&
        !conf_lists(&site->slurm, "SelectType", "cons_tres"))
        review_add(&review->problems, "%s: shards need SelectType=select/cons_tres",
                   site->slurm_path);
    if (conf_lists(&site->slurm, "SelectTypeParameters", "MULTIPLE_SHARING_GRES_PJ"))
        review_add(&review->problems,
                   "%s: MULTIPLE_SHARING_GRES_PJ spreads a job's shards over several GPUs, and the "
                   "plugin fails such a job; remove it",
                   site->slurm_path);
    AUTO_FREE char *filter_path = site_path(site, FILTER_FILE);
    AUTO_FREE char *filter = file_text(filter_path);
    if (!facts->plugstack->place)
        review_add(&review->problems,
                   "%s: gpulot's plugin is not loaded, so nothing limits the memory of a job with "
                   "shards; " SEE_CONFIG,
                   facts->plugstack->path);
    else if (!conf_lists(&site->slurm, "CliFilterPlugins", "lua"))
        review_add(&review->notes, "%s: sbatch --gpu-mem needs CliFilterPlugins=lua",
                   site->slurm_path);
    else if (!strstr(or_empty(filter), "gpulot"))
        review_add(&review->notes,
                   "%s: sbatch --gpu-mem needs gpulot's filter here, on login nodes", filter_path);
    if (facts->plugstack->place && !filter && conf_lists(&site->slurm, "CliFilterPlugins", "lua"))
        review_add(&review->problems,
                   "%s is missing, so with CliFilterPlugins=lua srun will not start", filter_path);
}

void review_site(const struct site *site, const struct plugstack *plugstack,
                 const struct node_gpus *gpus, struct review *review)
{
    struct facts facts = {site,
                          plugstack,
                          gpus->cards,
                          gpus->offered,
                          .review = review,
                          .detects_instances = site->detects && mig_is_used(gpus->cards)};
    numbering_find(site, gpus->cards, &facts.numbering);
    review_plugin(&facts);
    if (review_definitions(&facts)) {
        review_devices(&facts);
        mig_review(site, gpus, review);
        if (!facts.detects_instances) {
            review_choice_of_cards(&facts);
            review_order(&facts);
        }
        review_shards(&facts);
    }
    if (review->card_shards)
        accounting_review(site, review->card_shards, review);
    review_constraint(&facts);
    numbering_free(&facts.numbering);
}

void review_free(struct review *review)
{
    strings_free(&review->problems);
    strings_free(&review->notes);
}
