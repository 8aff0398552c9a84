#include "cluster/slurm/pack/done_tasks.h"

#include "base/env.h"
#include "base/file.h"
#include "cluster/slurm/pack/results.h"

static bool mentions(const struct job_spec *spec, const char *variable)
{
    return strstr(or_empty(spec->script.data), variable) != NULL;
}

/* The name and the array's bounds count only for a script that reads them, so that others can be
 * renamed, or their arrays extended, without running again. */
static uint64_t work_hash(const struct task *task, const struct job_spec *spec)
{
    const char *tasks = env_get(&spec->variables, "SLURM_NTASKS");
    const char *texts[] = {spec->export, spec->directory, spec->input, tasks ? tasks : "1",
                           mentions(spec, "SLURM_JOB_NAME") ? spec->name : NULL};
    int64_t numbers[] = {
        (int64_t)task->key,
        mentions(spec, "SLURM_ARRAY_TASK_COUNT") ? task->array_count : 0,
        mentions(spec, "SLURM_ARRAY_TASK_MIN") ? task->array_min : 0,
        mentions(spec, "SLURM_ARRAY_TASK_MAX") ? task->array_max : 0,
        mentions(spec, "SLURM_ARRAY_TASK_STEP") ? task->array_step : 0,
    };
    AUTO(buffer) work = {0};
    buffer_add(&work, numbers, sizeof numbers);
    for (size_t i = 0; i < COUNT(texts); i++)
        buffer_add(&work, or_empty(texts[i]), strlen(or_empty(texts[i])) + 1);
    return text_hash(work.data, work.size);
}

static void note_success(const struct result *result, const char *owner, void *context)
{
    (void)owner;
    struct done_tasks *numbers = context;
    if (result->state == JOB_DONE)
        *LIST_ADD(numbers) = (uint64_t)result->task;
}

static int compare_numbers(const void *a, const void *b)
{
    uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

static void sort(struct done_tasks *list)
{
    if (list->count)
        qsort(list->items, list->count, sizeof *list->items, compare_numbers);
}

static bool add_round(struct done_tasks *done, const char *round_path, struct error *err)
{
    AUTO(done_tasks) numbers = {0};
    if (!results_of_round(round_path, note_success, &numbers, err))
        return false;
    if (!numbers.count)
        return true;
    sort(&numbers); /* so that the files are read from start to end */
    AUTO(task_reader) reader = {0};
    if (!task_reader_open(&reader, round_path, err))
        return false;
    FOR_EACH(number, &numbers) {
        if (!task_reader_read(&reader, (int64_t)*number, err))
            return false;
        *LIST_ADD(done) = work_hash(&reader.task, &reader.spec);
    }
    return true;
}

bool done_tasks_read(struct done_tasks *done, const char *pack, struct error *err)
{
    AUTO(strings) names = {0};
    if (!list_directory(pack, &names))
        return error_system(err, "cannot read %s", pack);
    FOR_EACH(name, &names) {
        AUTO_FREE char *path = path_join(pack, *name);
        if (!add_round(done, path, err))
            return false;
    }
    sort(done);
    return true;
}

bool done_tasks_contain(const struct done_tasks *done, const struct task *task,
                        const struct job_spec *spec)
{
    if (!done->count)
        return false;
    uint64_t hash = work_hash(task, spec);
    return bsearch(&hash, done->items, done->count, sizeof hash, compare_numbers) != NULL;
}
