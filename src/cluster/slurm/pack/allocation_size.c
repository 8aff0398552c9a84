#include "cluster/slurm/pack/allocation_size.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/env.h"
#include "cluster/slurm/pack/worker.h"
#include "compat/sbatch/settings.h"
#include "core/job/units.h"
#include "node/machine/scheduler.h"

#define PARTITION "SLURM_JOB_PARTITION"

enum {
    USUAL_MINUTES = 240,
    MEM_PERCENT = 90, /* nodes often keep some for the system */
};

static const char *reason_to_refuse(const struct slurm_option *option)
{
    switch (option->setting) {
    case SET_ARRAY:
    case SET_CHDIR:
    case SET_ERROR:
    case SET_INPUT:
    case SET_OPEN_MODE:
    case SET_OUTPUT:
    case SET_SIGNAL:
    case SET_WRAP:
        return "it belongs in the scripts";
    case SET_NAME:
        return "pack uses the job name to find its allocations";
    case SET_NODES:
    case SET_WAIT:
    case SET_HELP:
        return "write the option in full, as a separate argument";
    case SET_TEST_ONLY:
        return "use --dry-run";
    case SET_VERSION:
    case SET_QUIET:
        return "pack needs the ids that sbatch prints";
    default:
        return text_equal(option->name, "clusters") || text_equal(option->name, "cluster")
                   ? "run pack on that cluster"
                   : NULL;
    }
}

static bool read_gpu_options(struct allocation_options *user, const struct strings *env,
                             struct error *err)
{
    static const enum setting counts[] = {SET_GPUS, SET_GPUS_PER_NODE, SET_GPUS_PER_SOCKET,
                                          SET_GPUS_PER_TASK};
    struct slurm_settings settings = {0};
    struct option_reader reader = {FOR_SBATCH, user->options.items};
    AUTO(sbatch_result) unused = {0};
    if (!settings_read_environment(&settings, env, &unused, err) ||
        !settings_read_command_line(&settings, &reader, &unused, err))
        return false;
    user->gres = text_copy(setting_text(&settings, SET_GRES));
    for (size_t i = 0; i < COUNT(counts); i++) {
        const struct given *given = setting(&settings, counts[i]);
        if (given)
            strings_take(&user->gpu_options,
                         text_format("--%s=%s", given->option->name, given->value));
    }
    return true;
}

bool allocation_options_read(struct allocation_options *user, const struct strings *options,
                             struct error *err)
{
    strings_add_all(&user->options, options->items);
    for (struct option_reader reader = {FOR_SBATCH, options->items};;) {
        if (!option_next(&reader, err))
            return false;
        const struct slurm_option *option = reader.option;
        if (!option)
            break;
        if (reason_to_refuse(option))
            return error_set(err, "--%s cannot be given to a pack's allocations: %s", option->name,
                             reason_to_refuse(option));
        user->exclusive |= option->setting == SET_EXCLUSIVE && !reader.value;
        if (text_equal(option->name, "exclude"))
            text_replace(&user->excluded_nodes, text_copy(reader.value));
        if (text_equal(option->name, "time-min") &&
            !parse_slurm_duration(reader.value, &user->least_seconds, err))
            return error_context(err, "--time-min");
    }
    AUTO(strings) env = {0};
    AUTO(sbatch_result) unused = {0};
    strings_add_all(&env, environ);
    struct sbatch_command command = {.options = *options, .wrap = "true"};
    struct sbatch_input input = {
        .command = &command, .env = &env, .default_gpus = 1, .machine.card_mib = ASSUMED_CARD_MIB};
    if (!sbatch_read(&input, &user->asked, &unused, err) || !read_gpu_options(user, &env, err))
        return false;
    return user->asked.request.gpu_mem_mib == UNSET ||
           error_set(err, "a pack asks Slurm for whole GPUs and divides them itself; give "
                          "--gres=gpu:N, and --gpu-mem for each script's share");
}

void allocation_options_free(struct allocation_options *user)
{
    strings_free(&user->options);
    strings_free(&user->site_options);
    strings_free(&user->gpu_options);
    free(user->gres);
    free(user->excluded_nodes);
    job_spec_free(&user->asked);
}

const char *allocation_partition(const struct allocation_options *user,
                                 const struct script_needs *needs)
{
    const char *given = env_get(&user->asked.variables, PARTITION);
    return !given && needs->partitions.count ? needs->partitions.items[0] : given;
}

static bool inherit(struct allocation_size *shape, const struct allocation_options *user,
                    const char *option, const char *variable, const struct strings *values,
                    struct error *err)
{
    if (!values->count || env_get(&user->asked.variables, variable))
        return true;
    if (values->count > 1)
        return error_set(err, "the scripts differ in --%s (%s, %s); give the one to use", option,
                         values->items[0], values->items[1]);
    strings_take(&shape->options, text_format("--%s=%s", option, values->items[0]));
    return true;
}

/* Slurm keeps only the last --gres, so this has the user's other resources too. */
static char *gres_option(const struct allocation_options *user, const char *type, int64_t gpus)
{
    AUTO(strings) items = {0};
    struct buffer option = {0};
    strings_split(&items, or_empty(user->gres), ",");
    buffer_add_text(&option, "--gres=");
    FOR_EACH(item, &items)
        if (!gres_count(*item, "gpu"))
            buffer_printf(&option, "%s,", *item);
    buffer_printf(&option, "gpu:%s%s%" PRId64, or_empty(type), type ? ":" : "", gpus);
    return buffer_take(&option);
}

/* Repeats the user's own options for GPUs with a type: Slurm refuses a mix of both forms. */
static void add_gpu_type(struct strings *options, const struct allocation_options *user,
                         const char *type)
{
    int64_t in_gres = gres_count(or_empty(user->gres), "gpu");
    if (in_gres)
        strings_take(options, gres_option(user, type, in_gres));
    FOR_EACH(option, &user->gpu_options) {
        int name_length = (int)strcspn(*option, "=");
        strings_take(options, text_format("%.*s=%s:%s", name_length, *option, type,
                                          *option + name_length + 1));
    }
}

/* Sets `*gpus` to the number in each allocation, or 0 if Slurm does not count them. */
static bool choose_gpus(struct allocation_size *shape, const struct allocation_options *user,
                        const struct type_needs *needs, struct node_size node, int64_t *gpus,
                        struct error *err)
{
    int64_t most = needs->most.gpus, fillable = divide_up(needs->card_mib, ASSUMED_CARD_MIB);
    *gpus = user->asked.request.gpus;
    if (*gpus != UNSET)
        return *gpus >= most ||
               error_set(err,
                         "a script asks for %" PRId64 " GPU%s, but each allocation has %" PRId64,
                         most, plural(most), *gpus);
    *gpus = 0;
    if (!most || (!node.gpus && user->exclusive))
        return true;
    if (!node.gpus)
        return error_set(err, "Slurm lists no GPU in that partition; name another with "
                              "--partition or, if Slurm does not count GPUs here, take whole "
                              "nodes with --exclusive");
    *gpus = larger(most, smaller(node.gpus, divide_up(fillable, shape->allocations)));
    shape->allocations = smaller(shape->allocations, divide_up(fillable, *gpus));
    return true;
}

/* By default an allocation has its GPUs' share of the node. */
static bool choose_host(struct allocation_size *shape, const struct allocation_options *user,
                        const struct type_needs *needs, struct node_size node, int64_t gpus,
                        struct error *err)
{
    const struct request *asked = &user->asked.request, *most = &needs->most;
    if (asked->cpus != UNSET && asked->cpus < most->cpus && !user->exclusive)
        return error_set(err,
                         "a script asks for %" PRId64 " CPUs, but each allocation has %" PRId64,
                         most->cpus, asked->cpus);
    if (asked->cpus == UNSET && !user->exclusive) {
        int64_t share = smaller(smaller(share_for_gpus(node.cpus, gpus), node.most_cpus),
                                divide_up(needs->cpus, shape->allocations));
        strings_take(&shape->options,
                     text_format("--cpus-per-task=%" PRId64, larger(share, most->cpus)));
    }
    int64_t mem_mib = larger(share_for_gpus(node.mem_mib, gpus) * MEM_PERCENT / 100, most->mem_mib);
    if (asked->mem_mib == UNSET && user->exclusive)
        strings_add(&shape->options, "--mem=0");
    else if (asked->mem_mib == UNSET && mem_mib &&
             (node.mem_mib.amount > node.mem_mib.gpus || !node.gpus))
        strings_take(&shape->options, text_format("--mem=%" PRId64 "M", mem_mib));
    return true;
}

static bool choose_time(struct allocation_size *shape, const struct allocation_options *user,
                        const struct script_needs *needs, struct error *err)
{
    int64_t longest = needs->longest_seconds, asked = user->asked.request.time_seconds;
    int64_t least = divide_up(longest + STARTUP_SECONDS + SHUTDOWN_SECONDS, 60);
    int64_t shortest = user->least_seconds ? user->least_seconds : asked;
    if (longest && shortest > 0 && divide_up(shortest, 60) < least)
        return error_set(err,
                         "%s may take %s, which an allocation of %s has no room for; give "
                         "--time=%" PRId64 " or more, or a shorter --script-time",
                         needs->longest, duration_label(longest).text,
                         duration_label(shortest).text, least);
    if (asked != UNSET || needs->without_limit)
        return true;
    /* With --time-min, Slurm can shorten the time to fit the partition's limit or a backfill
     * gap. */
    strings_take(&shape->options, text_format("--time=%" PRId64, larger(USUAL_MINUTES, 2 * least)));
    if (!user->least_seconds)
        strings_take(&shape->options, text_format("--time-min=%" PRId64, least + 1));
    return true;
}

bool allocation_size_choose(struct allocation_size *shape, const struct allocation_options *user,
                            const struct script_needs *needs, const struct allocation_basis *basis,
                            struct error *err)
{
    int64_t gpus;
    shape->allocations = smaller(user->most_allocations, basis->tasks);
    if (!inherit(shape, user, "partition", PARTITION, &needs->partitions, err) ||
        !inherit(shape, user, "account", "SLURM_JOB_ACCOUNT", &needs->accounts, err) ||
        !inherit(shape, user, "qos", "SLURM_JOB_QOS", &needs->qos_names, err) ||
        !choose_gpus(shape, user, &basis->needs, basis->node, &gpus, err))
        return false;
    bool asks_gpus = gpus && user->asked.request.gpus == UNSET;
    if (asks_gpus && !user->gres)
        strings_take(&shape->options, gres_option(user, basis->gpu_type, gpus));
    if (!choose_host(shape, user, &basis->needs, basis->node, gpus, err) ||
        !choose_time(shape, user, needs, err))
        return false;
    strings_add_all(&shape->options, user->options.items);
    if (asks_gpus && user->gres)
        strings_take(&shape->options, gres_option(user, basis->gpu_type, gpus));
    else if (basis->gpu_type && !user->asked.gpu_type)
        add_gpu_type(&shape->options, user, basis->gpu_type);
    strings_add_all(&shape->options, user->site_options.items);
    return true;
}

void allocation_size_free(struct allocation_size *shape)
{
    strings_free(&shape->options);
}
