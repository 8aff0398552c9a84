#include "cluster/slurm/pack/allocation_size.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/env.h"
#include "base/process.h"
#include "cluster/slurm/pack/worker.h"
#include "compat/sbatch/options.h"
#include "core/job/units.h"
#include "node/machine/scheduler.h"

#define PARTITION "SLURM_JOB_PARTITION"

enum {
    CHUNKS_PER_ALLOCATION = 16, /* so that they finish at about the same time */
    USUAL_LARGEST_CHUNK = 100,
    MOST_CHUNKS = 30000, /* each may be two links to one file, of which ext4 allows 65,000 */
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
    if (!sbatch_read(&input, &user->asked, &unused, err))
        return false;
    return user->asked.request.gpu_mem_mib == UNSET ||
           error_set(err, "a pack asks Slurm for whole GPUs and divides them itself; give "
                          "--gres=gpu:N, and --gpu-mem for each script's share");
}

void allocation_options_free(struct allocation_options *user)
{
    strings_free(&user->options);
    job_spec_free(&user->asked);
}

static int64_t least_known(int64_t so_far, int64_t value)
{
    return so_far ? smaller(so_far, value) : value;
}

struct node_size node_size_parse(const char *sinfo_output, bool only_default, const char *gpu_type)
{
    struct node_size size = {0};
    AUTO(strings) lines = {0};
    strings_split(&lines, sinfo_output, "\n");
    FOR_EACH(line, &lines) {
        AUTO(strings) fields = {0};
        strings_split(&fields, *line, "|");
        int64_t gpus = fields.count == 4 ? gres_count(fields.items[3], "gpu") : 0;
        if (!gpus || (only_default && !strchr(fields.items[0], '*')) ||
            (gpu_type && !strcasestr(fields.items[3], gpu_type)))
            continue;
        int64_t cpus = strtoll(fields.items[1], NULL, 10), mib = strtoll(fields.items[2], NULL, 10);
        size.gpus = least_known(size.gpus, gpus);
        size.cpus_per_gpu = least_known(size.cpus_per_gpu, larger(cpus / gpus, 1));
        size.mem_mib_per_gpu = least_known(size.mem_mib_per_gpu, mib / gpus * MEM_PERCENT / 100);
    }
    return size;
}

bool node_size_query(const struct allocation_options *user, const struct script_needs *needs,
                     struct node_size *size, struct error *err)
{
    const char *partition = env_get(&user->asked.variables, PARTITION);
    if (!partition && needs->partitions.count)
        partition = needs->partitions.items[0];
    AUTO_FREE char *choice = partition ? text_format("--partition=%s", partition) : NULL;
    AUTO_FREE char *output = output_of_with_stderr(
        (char *[]){"sinfo", "--noheader", "--exact", "--format=%P|%c|%m|%G", choice, NULL});
    if (!output)
        return error_set(err,
                         "sinfo did not answer; pack needs a machine that can submit to Slurm");
    if (partition && !*output)
        return error_set(err, "Slurm has no partition '%s'; name another with --partition",
                         partition);
    *size = node_size_parse(output, !partition, user->asked.gpu_type);
    return true;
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

static int64_t divide_up(int64_t whole, int64_t parts)
{
    return (whole + parts - 1) / parts;
}

/* Sets `*gpus` to the number in each allocation, or 0 if Slurm does not count them. */
static bool choose_gpus(struct allocation_size *shape, const struct allocation_options *user,
                        const struct script_needs *needs, struct node_size node, int64_t *gpus,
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
    strings_take(&shape->options, text_format("--gres=gpu:%" PRId64, *gpus));
    return true;
}

/* By default an allocation has its GPUs' share of the node. */
static bool choose_host(struct allocation_size *shape, const struct allocation_options *user,
                        const struct script_needs *needs, struct node_size node, int64_t gpus,
                        struct error *err)
{
    const struct request *asked = &user->asked.request, *most = &needs->most;
    if (asked->cpus != UNSET && asked->cpus < most->cpus && !user->exclusive)
        return error_set(err,
                         "a script asks for %" PRId64 " CPUs, but each allocation has %" PRId64,
                         most->cpus, asked->cpus);
    if (asked->cpus == UNSET && !user->exclusive) {
        int64_t share =
            smaller(node.cpus_per_gpu * gpus, divide_up(needs->cpus, shape->allocations));
        strings_take(&shape->options,
                     text_format("--cpus-per-task=%" PRId64, larger(share, most->cpus)));
    }
    int64_t mem_mib = larger(node.mem_mib_per_gpu * gpus, most->mem_mib);
    if (asked->mem_mib == UNSET && user->exclusive)
        strings_add(&shape->options, "--mem=0");
    else if (asked->mem_mib == UNSET && mem_mib && (node.mem_mib_per_gpu || !node.gpus))
        strings_take(&shape->options, text_format("--mem=%" PRId64 "M", mem_mib));
    return true;
}

static bool choose_time(struct allocation_size *shape, const struct allocation_options *user,
                        const struct script_needs *needs, struct error *err)
{
    int64_t longest = needs->most.time_seconds, asked = user->asked.request.time_seconds;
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
                            const struct script_needs *needs, int64_t tasks, struct node_size node,
                            struct error *err)
{
    int64_t gpus;
    shape->allocations = smaller(user->most_allocations, tasks);
    if (!inherit(shape, user, "partition", PARTITION, &needs->partitions, err) ||
        !inherit(shape, user, "account", "SLURM_JOB_ACCOUNT", &needs->accounts, err) ||
        !inherit(shape, user, "qos", "SLURM_JOB_QOS", &needs->qos_names, err) ||
        !choose_gpus(shape, user, needs, node, &gpus, err) ||
        !choose_host(shape, user, needs, node, gpus, err) || !choose_time(shape, user, needs, err))
        return false;
    strings_add_all(&shape->options, user->options.items);
    int64_t even = divide_up(tasks, shape->allocations * CHUNKS_PER_ALLOCATION);
    shape->chunk_size = larger(smaller(even, USUAL_LARGEST_CHUNK), divide_up(tasks, MOST_CHUNKS));
    return true;
}

void allocation_size_free(struct allocation_size *shape)
{
    strings_free(&shape->options);
}
