#include "cluster/slurm/step/setup.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/env.h"
#include "base/process.h"
#include "cluster/slurm/config/mig.h"
#include "cluster/slurm/step/job_directory.h"
#include "cluster/slurm/step/private_sampler.h"
#include "core/job/units.h"
#include "node/machine/scheduler.h"
#include "nvidia/devices.h"
#include "nvidia/modules.h"

#define SEE_CHECK "an administrator can run `gpulot slurm check`"

enum {
    DRIVER_TIMEOUT_MS = 30000
};

static bool read_cards(struct step_keeper *keeper, struct error *err)
{
    AUTO(private_sampler) sampler = {0};
    if (keeper->cards.taken_us)
        return true;
    if ((!keeper->root_dir &&
         !(keeper->root_dir = job_directory_root(keeper->options.state, err))) ||
        !private_sampler_open(&sampler, keeper->root_dir, err))
        return false;
    private_sampler_start(&sampler);
    if (!sampler_read(&sampler.sampler, monotonic_us(), DRIVER_TIMEOUT_MS, &sampler.sample))
        return error_set(err, "NVIDIA's driver does not answer");
    keeper->cards = sampler.sample;
    keeper->cards.processes = (struct gpu_processes){0};
    return keeper->cards.gpu_count || error_set(err, "found no GPU: %s", keeper->cards.problem);
}

/* Sets `*is_part` if Slurm's numbers cannot be told, because it has detected MIG instances. */
static bool number_cards(struct step_keeper *keeper, struct numbering *numbering, bool *is_part,
                         struct error *err)
{
    const char *device_dir = keeper->settings.device_dir;
    AUTO_FREE struct sample *listed = allocate(1, sizeof *listed);
    if (keeper->site.detects && !nvidia_read_all_cards(device_dir, listed)) {
        if (!read_cards(keeper, err))
            return false;
        if (keeper->cards.card_count < nvidia_count_nodes(device_dir))
            return error_set(err, "cannot tell how AutoDetect numbered the GPUs, as some are "
                                  "hidden; gres.conf needs AutoDetect=off and File=");
        *listed = keeper->cards;
    }
    *is_part = mig_is_used(listed);
    numbering_find(&keeper->site, listed, numbering);
    return !*is_part || !keeper->grant.shards ||
           error_set(err, "cannot tell how AutoDetect numbered the GPUs, as some are MIG "
                          "instances; " SEE_CHECK);
}

static void add_card(struct step_keeper *keeper, int64_t minor, const char *number)
{
    *LIST_ADD(&keeper->step_setup.cards) =
        (struct step_card){nvidia_node_path(keeper->settings.device_dir, minor), text_copy(number)};
}

/* Sets `*is_part` instead if the step has a MIG instance. */
static bool find_cards(struct step_keeper *keeper, bool *is_part, struct error *err)
{
    struct grant *grant = &keeper->grant;
    AUTO(numbering) numbering = {0};
    *is_part =
        strstr(or_empty(env_get(&keeper->step.env, VISIBLE_GPUS_VARIABLE)), INSTANCE_UUID_PREFIX);
    if (!*is_part && !number_cards(keeper, &numbering, is_part, err))
        return false;
    for (size_t i = 0; i < grant->numbers.count && !*is_part; i++) {
        size_t number = strtoul(grant->numbers.items[i], NULL, 10);
        if (number >= numbering.count)
            return error_set(err, "Slurm granted GPU %zu, but %s gives %s only %zu; " SEE_CHECK,
                             number, keeper->site.gres_path, keeper->site.node, numbering.count);
        const struct numbered *device = &numbering.items[number];
        *is_part = device->listed && device->listed->parts;
        keeper->card_shards += device->shards;
        if (device->minor != NO_MINOR)
            add_card(keeper, device->minor, grant->numbers.items[i]);
    }
    if (grant->shards && (*is_part || keeper->step_setup.cards.count < grant->numbers.count))
        return error_set(err, "only shards of a whole NVIDIA card can be capped; ask for a GPU");
    return grant_settle(grant, keeper->card_shards, err);
}

static bool choose_fence(struct step_keeper *keeper, struct error *err)
{
    struct step_setup *step_setup = &keeper->step_setup;
    const struct plugin_options *options = &keeper->options;
    /* Under cgroups, the tasks would number the cards otherwise than this process does. */
    bool has_fence = options->has_fence && (options->fence != FENCE_ENVIRONMENT ||
                                            !site_constrains_devices(&keeper->site));
    struct fence_order order = fence_order(has_fence ? &options->fence : NULL, geteuid() == 0,
                                           &(struct strings){0}, &(struct buffer){0});
    AUTO(buffer) why_not = {0};
    for (size_t i = 0; i < order.count; i++) {
        step_setup->fence = order.items[i];
        AUTO(error) failure = {0};
        if (!step_setup->hidden.count ||
            (order.items[i] == FENCE_ENVIRONMENT
                 ? has_fence
                 : fence_try_in_child(order.items[i], &step_setup->hidden, &failure)))
            return true;
        if (failure.message)
            buffer_printf(&why_not, "; %s", failure.message);
    }
    return error_set(err,
                     "cannot hide the other GPUs%s; fence=environment in plugstack.conf "
                     "needs nothing of the kernel",
                     or_empty(why_not.data));
}

static bool is_unfenced(const struct step_setup *step_setup)
{
    return step_setup->fence == FENCE_ENVIRONMENT && step_setup->hidden.count;
}

/* Puts the cards in NVML's order, with the other jobs' among them if those stay visible. */
static bool order_cards(struct step_keeper *keeper, struct error *err)
{
    AUTO(step_setup) own = {.cards = keeper->step_setup.cards};
    memset(&keeper->step_setup.cards, 0, sizeof keeper->step_setup.cards);
    FOR_EACH(card, &own.cards) {
        const struct gpu *gpu = card_of_minor(&keeper->cards, nvidia_minor_of_file(card->node));
        if (!gpu || gpu->lost)
            return error_set(err, "its GPU, %s, does not answer; " SEE_CHECK, card->node);
    }
    for (size_t i = 0; i < keeper->cards.card_count; i++) {
        const char *number = NULL;
        FOR_EACH(card, &own.cards)
            if (nvidia_minor_of_file(card->node) == keeper->cards.gpus[i].minor)
                number = card->number;
        if (number || is_unfenced(&keeper->step_setup))
            add_card(keeper, keeper->cards.gpus[i].minor, number);
    }
    return true;
}

/* A step does not learn how many shards the rest of its job has. */
static bool count_job_shards(const struct step_keeper *keeper, int64_t *shards, struct error *err)
{
    const struct step_facts *step = &keeper->step;
    *shards = keeper->grant.shards;
    if (step->has_all || (*shards && *shards == keeper->card_shards))
        return true;
    AUTO_FREE char *id = text_format("%" PRId64, step->job_id);
    AUTO_FREE char *report =
        output_of((char *[]){"scontrol", "--details", "show", "job", id, NULL});
    return (report && grant_job_shards(report, step->job_id, grant_node(&step->env), shards) &&
            *shards >= keeper->grant.shards) ||
           error_set(err, "`scontrol --details show job %s` does not say how many shards it has",
                     id);
}

static bool check_filter_ran(const struct step_keeper *keeper, struct error *err)
{
    int64_t shards;
    /* Every component of a heterogeneous job is told the options of the others. */
    if (!keeper->step.gpu_mem || keeper->grant.shards ||
        env_get(&keeper->step.env, "SLURM_HET_SIZE"))
        return true;
    return count_job_shards(keeper, &shards, err) &&
           (shards || error_set(err,
                                "--gpu-mem=%s was not turned into shards, since gpulot's filter is "
                                "not set up where the job was submitted; ask for --gres=shard:N, "
                                "with %s in each",
                                keeper->step.gpu_mem, size_label(keeper->options.shard_mib).text));
}

bool setup_step(struct step_keeper *keeper, struct error *err)
{
    struct step_setup *step_setup = &keeper->step_setup;
    const char *device_dir = keeper->settings.device_dir;
    if (!grant_read(&keeper->step, &keeper->grant, err) || !check_filter_ran(keeper, err))
        return false;
    const char *conf = slurm_conf_path(getenv("SLURM_CONF"));
    bool has_gpus = keeper->grant.numbers.count, is_part = false;
    /* The driver makes its nodes on first use, and one made later would not be hidden. */
    if (has_gpus)
        nvidia_load_modules(device_dir);
    if (!keeper->grant.shards && !nvidia_count_nodes(device_dir))
        return true;
    if ((has_gpus || keeper->options.has_fence) &&
        !site_read(&keeper->site, conf, grant_node(&keeper->step.env), err))
        return false;
    if (has_gpus && !find_cards(keeper, &is_part, err))
        return false;
    if (is_part) {
        step_setup_free(step_setup);
        *step_setup = (struct step_setup){0};
        return true;
    }
    AUTO_FREE int *minors = allocate(step_setup->cards.count + 1, sizeof *minors);
    for (size_t i = 0; i < step_setup->cards.count; i++)
        minors[i] = (int)nvidia_minor_of_file(step_setup->cards.items[i].node);
    fence_other_nodes(device_dir, minors, step_setup->cards.count, &step_setup->hidden);
    if (!choose_fence(keeper, err))
        return false;
    step_setup->watched = keeper->grant.shards || is_unfenced(step_setup);
    /* Slurm's order is NVML's on most nodes, and with one card the order does not matter. */
    if (!step_setup->cards.count || (!step_setup->watched && step_setup->cards.count == 1))
        return true;
    return read_cards(keeper, err) && order_cards(keeper, err);
}

bool setup_lot_mib(const struct step_keeper *keeper, int64_t *mib, struct error *err)
{
    int64_t shards = 0;
    if (keeper->grant.shards && !count_job_shards(keeper, &shards, err))
        return false;
    *mib = smaller(shards * keeper->options.shard_mib, LARGEST_MIB);
    return true;
}

void setup_variables(struct step_keeper *keeper, struct watchdog *watchdog)
{
    const struct strings *before = &keeper->step.env;
    struct step_setup *step_setup = &keeper->step_setup;
    AUTO(strings) env = {0};
    strings_add_all(&env, before->items);
    /* sbatch and srun pass on the lot of the job that they ran in. */
    watchdog_strip_environment(&env);
    env_unset(&env, "GPULOT_GPU_MEM");
    if (watchdog)
        watchdog_environment(watchdog, !is_unfenced(step_setup), &env);
    if (watchdog && watchdog_lot_mib(watchdog)) {
        env_set_number(&env, "GPULOT_GPU_MEM", watchdog_lot_mib(watchdog));
        env_set_number(&env, "GPULOT_SHARD", keeper->options.shard_mib);
    }
    if (is_unfenced(step_setup)) {
        env_set(&env, GPU_ORDER_VARIABLE, GPU_ORDER_BY_BUS);
        env_set(&env, VISIBLE_GPUS_VARIABLE, "");
    }
    FOR_EACH(assignment, before)
        if (!strings_contain(&env, *assignment))
            strings_take(&step_setup->variables,
                         text_slice(*assignment, strcspn(*assignment, "=")));
    FOR_EACH(assignment, &env)
        if (!strings_contain(before, *assignment))
            strings_add(&step_setup->variables, *assignment);
}
