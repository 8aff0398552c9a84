#include "cluster/slurm/pack/done_tasks.h"

#include "base/file.h"
#include "cluster/slurm/pack/results.h"
#include "core/script/identity.h"

static uint64_t work_hash(const struct task *task, const struct job_spec *spec)
{
    struct array_shape shape = {task->array_count, task->array_min, task->array_max,
                                task->array_step};
    return script_work_hash(task->key, spec, shape);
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
