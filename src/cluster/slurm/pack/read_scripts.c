#include "cluster/slurm/pack/read_scripts.h"

#include <search.h>
#include <unistd.h>

#include "base/env.h"
#include "base/file.h"
#include "core/script/identity.h"
#include "node/fence/fence.h"

static int compare_paths(const void *a, const void *b)
{
    return strcmp(a, b);
}

static bool open_file(const struct round *round, const char *name, mode_t mode, FILE **file,
                      struct error *err)
{
    AUTO_FREE char *path = round_path(round, name);
    return file_write(path, "", 0, mode, err) &&
           ((*file = fopen(path, "we")) || error_system(err, "cannot write %s", path));
}

bool script_reader_begin(struct script_reader *reader, struct error *err)
{
    const struct round *round = reader->round;
    if (!done_tasks_read(&reader->done, round->pack, err))
        return false;
    /* The copies are private, since the scripts and their --export values may be. */
    return open_file(round, "scripts", 0600, &reader->scripts, err) &&
           open_file(round, "tasks", 0666, &reader->tasks, err);
}

/* Allocations take scripts in no fixed order, and know nothing of each other's. */
static bool check_independent(const struct job_spec *spec, const struct array *array,
                              struct error *err)
{
    const char *constraint = script_start_constraint(spec, array);
    return !constraint ||
           error_set(err,
                     "%s has %s, and a pack starts its scripts whenever there is room; "
                     "remove that, or give this script to sbatch",
                     spec->script_path, constraint);
}

static bool read_script(struct script_reader *reader, const char *path, struct job_spec *spec,
                        struct array *array, struct error *err)
{
    const struct job_spec *overrides = reader->overrides;
    AUTO(buffer) text = {0};
    if (!file_read(path, LARGEST_SCRIPT_BYTES, &text, err))
        return false;
    struct sbatch_input input = {.path = path,
                                 .text = text.data,
                                 .size = text.size,
                                 .request = &overrides->request,
                                 .default_gpus = 1,
                                 .machine.card_mib = ASSUMED_CARD_MIB};
    if (!sbatch_read(&input, spec, &reader->result, err))
        return false;
    int64_t max_per_gpu = spec->request.max_per_gpu;
    request_complete(&spec->request, reader->default_gpu_mem_mib);
    spec->request.max_per_gpu = max_per_gpu; /* if UNSET, the allocation's setting applies */
    if (spec->preemptible)
        return error_set(
            err,
            "%s has --preemptible, but a pack has no priorities, so nothing preempts it; "
            "remove that, or use `gpulot submit` inside an allocation",
            path);
    if (spec->request.gpu_mem_mib == AUTO_MIB)
        return error_set(
            err,
            "%s: pack works out what to ask Slurm for from the size of each lot, so it "
            "cannot take --gpu-mem auto; give a size, or use `gpulot submit` inside an "
            "allocation",
            path);
    if (overrides->gpu_type)
        text_replace(&spec->gpu_type, text_copy(overrides->gpu_type));
    if (overrides->fence)
        text_replace(&spec->fence, text_copy(overrides->fence));
    enum fence_level level;
    if ((spec->fence && !fence_level_parse(spec->fence, &level, err)) ||
        (spec->array && !array_parse(spec->array, array, err)))
        return error_context(err, "%s", path);
    return check_independent(spec, array, err);
}

static void note_choice(const struct job_spec *spec, const char *variable, struct strings *values)
{
    const char *value = env_get(&spec->variables, variable);
    if (value && values->count < 2 && !strings_contain(values, value))
        strings_add(values, value);
}

static void note_needs(struct script_needs *needs, const struct job_spec *spec, int64_t tasks)
{
    const struct request *request = &spec->request;
    struct request *most = &needs->most;
    if (request->time_seconds > most->time_seconds) {
        most->time_seconds = request->time_seconds;
        text_replace(&needs->longest, text_copy(spec->script_path));
    }
    most->gpus = larger(most->gpus, request->gpus);
    most->cpus = larger(most->cpus, request->cpus);
    most->mem_mib = larger(most->mem_mib, request->mem_mib);
    int64_t lot =
        request->gpu_mem_mib ? smaller(request->gpu_mem_mib, ASSUMED_CARD_MIB) : ASSUMED_CARD_MIB;
    if (request->max_per_gpu > 0)
        lot = larger(lot, ASSUMED_CARD_MIB / request->max_per_gpu);
    needs->without_limit += request->time_seconds ? 0 : tasks;
    needs->cpus += tasks * request->cpus;
    needs->card_mib += tasks * smaller(request->gpus, MOST_REQUESTED_GPUS) * lot;
    note_choice(spec, "SLURM_JOB_PARTITION", &needs->partitions);
    note_choice(spec, "SLURM_JOB_ACCOUNT", &needs->accounts);
    note_choice(spec, "SLURM_JOB_QOS", &needs->qos_names);
}

static void add_task(struct script_reader *reader, const struct task *task,
                     const struct job_spec *spec)
{
    struct plan *plan = &reader->round->plan;
    if (done_tasks_contain(&reader->done, task, spec)) {
        plan->done_before++;
    } else {
        fwrite(task, sizeof *task, 1, reader->tasks);
        plan->tasks++;
    }
}

bool script_reader_add(struct script_reader *reader, const char *path, struct error *err)
{
    struct plan *plan = &reader->round->plan;
    char *real = realpath(path, NULL);
    if (!real)
        return error_system(err, "cannot read %s", path);
    if (*(char **)tsearch(real, &reader->seen, compare_paths) != real) {
        free(real); /* named twice */
        return true;
    }
    AUTO(job_spec) spec = {0};
    AUTO(array) array = {0};
    AUTO(buffer) bytes = {0};
    if (!read_script(reader, path, &spec, &array, err))
        return false;
    pack(job_spec_fields, &spec, &bytes);
    uint64_t key = script_key(real, spec.script.data);
    int64_t first = plan->tasks;
    struct task task = {key, reader->scripts_size, (int64_t)bytes.size, -1};
    if (!array.count)
        add_task(reader, &task, &spec);
    FOR_EACH(index, &array) {
        task.key = script_task_key(key, *index);
        task.array_start = first;
        task.array_index = *index;
        task.array_count = (int64_t)array.count;
        task.array_min = array.items[0];
        task.array_max = array.items[array.count - 1];
        task.array_step = array.step;
        add_task(reader, &task, &spec);
    }
    if (plan->tasks > first) {
        reader->scripts_size += (int64_t)fwrite(bytes.data, 1, bytes.size, reader->scripts);
        note_needs(&reader->needs, &spec, plan->tasks - first);
        plan->uses_gpus |= spec.request.gpus > 0;
    }
    return plan->tasks <= MOST_TASKS ||
           error_set(err, "one pack takes at most %d scripts; split them into several packs",
                     MOST_TASKS);
}

bool script_reader_end(struct script_reader *reader, struct error *err)
{
    FILE *files[] = {reader->scripts, reader->tasks};
    for (size_t i = 0; i < COUNT(files); i++)
        if (fflush(files[i]) != 0 || ferror(files[i]) || fsync(fileno(files[i])) < 0)
            return error_system(err, "cannot write the scripts to %s", reader->round->path);
    return true;
}

void script_reader_free(struct script_reader *reader)
{
    if (reader->scripts)
        fclose(reader->scripts);
    if (reader->tasks)
        fclose(reader->tasks);
    tdestroy(reader->seen, free);
    done_tasks_free(&reader->done);
    free(reader->needs.longest);
    strings_free(&reader->needs.partitions);
    strings_free(&reader->needs.accounts);
    strings_free(&reader->needs.qos_names);
    sbatch_result_free(&reader->result);
}
