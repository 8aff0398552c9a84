#include "compat/sbatch/resources.h"

#include <inttypes.h>
#include <strings.h>

#include "base/env.h"
#include "compat/sbatch/gres.h"
#include "compat/sbatch/notes.h"
#include "core/job/units.h"

enum {
    TINY_MEM_PER_GPU_MIB = 200 /* less than this was surely meant as GPU memory in GB */
};

struct sums {
    const struct slurm_settings *settings;
    const struct sbatch_input *input;
    const struct gpu_wishes *wishes;
    struct job_spec *spec;
    struct sbatch_result *result;
    struct request over; /* from gpulot's own flags */
    bool exclusive;
    struct wish tasks;
    int64_t gpus; /* with the caller's default */
};

static struct wish wish_of(const struct sums *sums, enum setting which)
{
    return (struct wish){setting_number(sums->settings, which, 0), setting(sums->settings, which)};
}

/* Sets one number of the request from the source with the highest precedence. Returns true if that
 * is the Slurm option. */
static bool settle(int64_t *number, int64_t *line, struct wish wish, int64_t over)
{
    bool granted = wish.by && over == UNSET && (*number == UNSET || wish.by->source > FROM_SCRIPT);
    if (granted || over != UNSET) {
        *number = granted ? wish.amount : over;
        *line = granted ? wish.by->line : 0;
    }
    return granted;
}

static void export_number(struct sums *sums, const char *name, int64_t number)
{
    env_set_number(&sums->spec->variables, name, number);
}

static bool fail_nodes(const struct given *given, int64_t nodes, struct error *err)
{
    return given_error(given, err,
                       "the job needs %" PRId64 " nodes, and gpulot runs a job on one machine; "
                       "ask for all of its tasks and GPUs on one node",
                       nodes);
}

bool resources_check_nodes(const struct slurm_settings *settings, struct error *err)
{
    const struct given *given = setting(settings, SET_NODES);
    if (!given)
        return true;
    AUTO_FREE char *least = text_slice(given->value, strcspn(given->value, "-,"));
    const char *most = given->value + strlen(least);
    int64_t nodes, limit;
    if (!text_to_integer(least, 0, INT32_MAX, &nodes) ||
        (*most == '-' && !strpbrk(most, ":,") &&
         !text_to_integer(most + 1, nodes, INT32_MAX, &limit)))
        return given_error(given, err, "'%s' is not a number of nodes", given->value);
    /* Slurm never takes more nodes than there are tasks. */
    nodes = smaller(nodes, setting_number(settings, SET_TASKS, nodes));
    return nodes <= 1 || fail_nodes(given, nodes, err);
}

static bool read_exclusive(struct sums *sums, struct error *err)
{
    const struct given *given = setting(sums->settings, SET_EXCLUSIVE);
    if (!given)
        return true;
    const char *mode = or_empty(given->value);
    sums->exclusive = !*mode || !strcasecmp(mode, "exclusive") || !strcasecmp(mode, "topo");
    if (sums->exclusive)
        return true;
    if (strcasecmp(mode, "user") != 0 && strcasecmp(mode, "mcs") != 0 &&
        strcasecmp(mode, "oversubscribe") != 0)
        return given_error(given, err, "'%s' is not a mode; leave the value out", mode);
    note_ignored(sums->result, "--exclusive=", mode);
    return true;
}

static bool count_tasks(struct sums *sums, struct error *err)
{
    const struct gpu_wishes *wishes = sums->wishes;
    struct wish total = wish_of(sums, SET_TASKS), on_node = wish_of(sums, SET_TASKS_PER_NODE);
    struct wish on_gpu = wish_of(sums, SET_TASKS_PER_GPU);
    struct wish gpus = wishes->per_job.by ? wishes->per_job : wishes->per_node;
    if (on_gpu.by && (on_node.by || wishes->per_task.by))
        return given_error(on_gpu.by, err, "cannot go with --%s; keep one",
                           (on_node.by ? on_node.by : wishes->per_task.by)->option->name);
    if (on_node.by && total.amount > on_node.amount)
        return fail_nodes(total.by, (total.amount + on_node.amount - 1) / on_node.amount, err);
    if (total.by || on_node.by)
        sums->tasks = total.by ? total : on_node;
    else if (on_gpu.by && gpus.amount)
        sums->tasks = (struct wish){gpus.amount * on_gpu.amount, on_gpu.by};
    else if (on_gpu.by)
        return given_error(on_gpu.by, err, "needs --gpus or --ntasks as well");
    else if (wishes->per_task.amount && gpus.amount >= wishes->per_task.amount)
        sums->tasks = (struct wish){gpus.amount / wishes->per_task.amount, wishes->per_task.by};
    else
        sums->tasks = (struct wish){1, NULL};
    if (sums->tasks.by && sums->tasks.amount > MOST_CPUS)
        return given_error(sums->tasks.by, err, "exceeds the limit of %d tasks", MOST_CPUS);
    return true;
}

static bool count_gpus(const struct sums *sums, struct wish *gpus, struct error *err)
{
    const struct gpu_wishes *wishes = sums->wishes;
    struct wish on_node = wishes->per_node, on_gpu = wish_of(sums, SET_TASKS_PER_GPU);
    struct wish for_tasks = {wishes->per_task.amount * sums->tasks.amount, wishes->per_task.by};
    if (on_gpu.by)
        for_tasks = (struct wish){(sums->tasks.amount - 1) / on_gpu.amount + 1, on_gpu.by};
    *gpus = wishes->per_job.by ? wishes->per_job : for_tasks;
    if (on_node.amount && gpus->amount > on_node.amount)
        return fail_nodes(gpus->by, (gpus->amount - 1) / on_node.amount + 1, err);
    if (wishes->per_job.amount && on_node.amount > gpus->amount)
        return given_error(gpus->by, err, "asks for fewer GPUs than --%s; keep one",
                           on_node.by->option->name);
    if (for_tasks.by && for_tasks.amount > gpus->amount)
        return given_error(for_tasks.by, err, "the tasks need %" PRId64 " GPUs, more than --gpus",
                           for_tasks.amount);
    if (on_node.amount || !gpus->by)
        *gpus = on_node;
    if (gpus->amount == 0 && wishes->share_mib.by)
        *gpus = (struct wish){1, wishes->share_mib.by};
    else if (sums->exclusive && sums->input->machine.gpus && !wishes->type &&
             !wishes->share_mib.by && (gpus->amount || !gpus->by))
        *gpus = (struct wish){larger(gpus->amount, sums->input->machine.gpus),
                              gpus->by ? gpus->by : setting(sums->settings, SET_EXCLUSIVE)};
    if (gpus->by && gpus->amount > MOST_REQUESTED_GPUS)
        return given_error(gpus->by, err, "exceeds the limit of %d GPUs", MOST_REQUESTED_GPUS);
    return true;
}

static bool resolve_gpus(struct sums *sums, struct error *err)
{
    static const struct {
        enum setting setting;
        const char *name;
    } echoes[] = {
        {SET_GPUS, "SLURM_GPUS"},
        {SET_GPUS_PER_NODE, "SLURM_GPUS_PER_NODE"},
        {SET_GPUS_PER_SOCKET, "SLURM_GPUS_PER_SOCKET"},
        {SET_GPUS_PER_TASK, "SLURM_GPUS_PER_TASK"},
    };
    struct job_spec *spec = sums->spec;
    struct request *request = &spec->request;
    const struct gpu_wishes *wishes = sums->wishes;
    struct sbatch_lines *lines = &sums->result->lines;
    struct wish gpus;
    if (!count_gpus(sums, &gpus, err))
        return false;
    int64_t share_line = 0;
    bool granted = settle(&request->gpus, &lines->gpus, gpus, sums->over.gpus);
    if (settle(&request->gpu_mem_mib, &share_line, wishes->share_mib, sums->over.gpu_mem_mib))
        lines->gpus = share_line;
    if (wishes->type && (!spec->gpu_type || wishes->type_by->source > FROM_SCRIPT)) {
        text_replace(&spec->gpu_type, text_copy(wishes->type));
        lines->gpu_type = wishes->type_by->line;
    }
    sums->gpus = request->gpus == UNSET ? sums->input->default_gpus : request->gpus;
    if (request->gpus == UNSET && request->gpu_mem_mib != UNSET)
        request->gpus = sums->gpus = 1;
    for (size_t i = 0; i < COUNT(echoes); i++) {
        const char *value = setting_text(sums->settings, echoes[i].setting);
        bool each_task = echoes[i].setting == SET_GPUS_PER_TASK;
        if (value && granted)
            env_set(&spec->variables, echoes[i].name, value);
        else if (value && sums->gpus >= (each_task ? sums->tasks.amount : 1))
            export_number(sums, echoes[i].name, sums->gpus / (each_task ? sums->tasks.amount : 1));
    }
    return true;
}

static bool resolve_cpus(struct sums *sums, struct error *err)
{
    struct wish per_task = wish_of(sums, SET_CPUS_PER_TASK), least = wish_of(sums, SET_MIN_CPUS);
    struct wish per_gpu = wish_of(sums, SET_CPUS_PER_GPU), cpus = sums->tasks;
    if (!per_task.by)
        per_task = sums->wishes->cpus_per_task;
    if (per_task.by && per_gpu.by && per_gpu.by->source != FROM_ENVIRONMENT)
        return given_error(per_gpu.by, err, "cannot go with --cpus-per-task; keep one");
    if (setting(sums->settings, SET_OVERCOMMIT))
        cpus.amount = 1;
    if (per_task.by)
        cpus = (struct wish){cpus.amount * per_task.amount, per_task.by};
    else if (per_gpu.by && per_gpu.amount * sums->gpus > cpus.amount)
        cpus = (struct wish){per_gpu.amount * sums->gpus, per_gpu.by};
    if (least.amount > cpus.amount)
        cpus = least;
    if (sums->exclusive && sums->input->machine.cpus >= cpus.amount)
        cpus = (struct wish){sums->input->machine.cpus, setting(sums->settings, SET_EXCLUSIVE)};
    int64_t *settled = &sums->spec->request.cpus;
    bool granted = settle(settled, &sums->result->lines.cpus, cpus, sums->over.cpus);
    if (granted && cpus.amount > MOST_CPUS)
        return given_error(cpus.by, err, "exceeds the limit of %d CPUs; give --cpus", MOST_CPUS);
    /* Scripts size their thread pools by these, so they follow an override. */
    if (per_task.by)
        export_number(sums, "SLURM_CPUS_PER_TASK",
                      granted ? per_task.amount : larger(1, *settled / sums->tasks.amount));
    else if (per_gpu.by && sums->gpus)
        export_number(sums, "SLURM_CPUS_PER_GPU",
                      granted ? per_gpu.amount : larger(1, larger(*settled, 0) / sums->gpus));
    return true;
}

/* Slurm accepts only one of --mem, --mem-per-cpu and --mem-per-gpu, but an option overrides a
 * variable that sets another of them. */
static bool choose_memory_option(const struct sums *sums, const struct given **chosen,
                                 struct error *err)
{
    *chosen = NULL;
    for (int from_variable = 0; !*chosen && from_variable <= 1; from_variable++) {
        for (enum setting which = SET_MEM; which <= SET_MEM_PER_GPU; which++) {
            const struct given *given = setting(sums->settings, which);
            if (!given || (given->source == FROM_ENVIRONMENT) != from_variable)
                continue;
            if (*chosen)
                return given_error(given, err, "cannot go with --%s; keep one",
                                   (*chosen)->option->name);
            *chosen = given;
        }
    }
    return true;
}

static void remark_on_tiny_memory(const struct sums *sums, const struct given *given)
{
    note_remark(sums->result, REMARK_TINY_MEM_PER_GPU,
                "--mem-per-gpu=%s is %s of host memory, not GPU memory, and no job is held to it; "
                "--gpu-mem SIZE is what sets a job's share of a GPU",
                given->value, size_label(given->number).text);
}

static bool resolve_memory(struct sums *sums, struct error *err)
{
    struct request *request = &sums->spec->request;
    struct wish mem = {0};
    const char *name = "SLURM_MEM_PER_NODE";
    int64_t times = 1;
    if (!choose_memory_option(sums, &mem.by, err))
        return false;
    const struct given *given = mem.by;
    if (given && given->option->setting == SET_MEM_PER_CPU) {
        name = "SLURM_MEM_PER_CPU";
        times = larger(1, request->cpus);
    } else if (given && given->option->setting == SET_MEM_PER_GPU) {
        name = "SLURM_MEM_PER_GPU";
        times = sums->gpus;
        if (given->number && given->number < TINY_MEM_PER_GPU_MIB)
            remark_on_tiny_memory(sums, given);
    }
    if (given)
        mem.amount = given->number ? smaller(given->number * times, LARGEST_MIB)
                                   : sums->input->machine.mem_mib;
    bool granted = settle(&request->mem_mib, &sums->result->lines.mem, mem, sums->over.mem_mib);
    if (given && given->number && times)
        export_number(sums, name, granted ? given->number : request->mem_mib / times);
    return true;
}

static void export_tasks(struct sums *sums)
{
    int64_t tasks = sums->tasks.amount;
    /* PyTorch Lightning takes SLURM_NTASKS to mean that srun starts its processes, and expects
     * SLURM_NTASKS_PER_NODE only if the user gave it. So set each only when Slurm would. */
    if (sums->tasks.by) {
        export_number(sums, "SLURM_NTASKS", tasks);
        export_number(sums, "SLURM_NPROCS", tasks);
    } else {
        int64_t each = setting_number(sums->settings, SET_CPUS_PER_TASK, 1);
        tasks = larger(1, larger(0, sums->spec->request.cpus) / each);
    }
    export_number(sums, "SLURM_TASKS_PER_NODE", tasks);
    if (setting(sums->settings, SET_TASKS_PER_NODE))
        export_number(sums, "SLURM_NTASKS_PER_NODE", wish_of(sums, SET_TASKS_PER_NODE).amount);
    if (setting(sums->settings, SET_TASKS_PER_GPU))
        export_number(sums, "SLURM_NTASKS_PER_GPU", wish_of(sums, SET_TASKS_PER_GPU).amount);
    if (setting(sums->settings, SET_OVERCOMMIT))
        export_number(sums, "SLURM_OVERCOMMIT", 1);
}

bool resources_resolve(const struct slurm_settings *settings, const struct sbatch_input *input,
                       struct job_spec *spec, struct sbatch_result *result, struct error *err)
{
    AUTO(gpu_wishes) wishes = {0};
    struct sums sums = {settings, input,  &wishes,
                        spec,     result, input->request ? *input->request : request_unset()};
    if (!resources_check_nodes(settings, err) || !read_exclusive(&sums, err) ||
        !gpu_wishes_read(settings, &input->machine, &wishes, result, err) ||
        !count_tasks(&sums, err) || !resolve_gpus(&sums, err) || !resolve_cpus(&sums, err) ||
        !resolve_memory(&sums, err))
        return false;
    export_tasks(&sums);
    int64_t line;
    settle(&spec->request.time_seconds, &line, wish_of(&sums, SET_TIME), UNSET);
    request_override(&spec->request, &sums.over);
    return true;
}
