#include "core/script/identity.h"

#include "base/clock.h"
#include "base/env.h"

uint64_t script_key(const char *real_path, const char *text)
{
    AUTO(buffer) identity = {0};
    buffer_add(&identity, real_path, strlen(real_path) + 1);
    for (size_t length; *text; text += length) {
        length = strcspn(text, "\n");
        length += text[length] == '\n';
        if (!text_after(text, "#SBATCH") && !text_after(text, "#GPULOT"))
            buffer_add(&identity, text, length);
    }
    return text_hash(identity.data, identity.size);
}

uint64_t script_task_key(uint64_t key, int64_t index)
{
    return text_hash((uint64_t[]){key, (uint64_t)index}, 2 * sizeof key);
}

static bool mentions(const struct job_spec *spec, const char *variable)
{
    return strstr(or_empty(spec->script.data), variable) != NULL;
}

uint64_t script_work_hash(uint64_t key, const struct job_spec *spec, struct array_shape shape)
{
    const char *tasks = env_get(&spec->variables, "SLURM_NTASKS");
    const char *texts[] = {spec->export, spec->directory, spec->input, tasks ? tasks : "1",
                           mentions(spec, "SLURM_JOB_NAME") ? spec->name : NULL};
    int64_t numbers[] = {
        (int64_t)key,
        mentions(spec, "SLURM_ARRAY_TASK_COUNT") ? shape.count : 0,
        mentions(spec, "SLURM_ARRAY_TASK_MIN") ? shape.min : 0,
        mentions(spec, "SLURM_ARRAY_TASK_MAX") ? shape.max : 0,
        mentions(spec, "SLURM_ARRAY_TASK_STEP") ? shape.step : 0,
    };
    AUTO(buffer) work = {0};
    buffer_add(&work, numbers, sizeof numbers);
    for (size_t i = 0; i < COUNT(texts); i++)
        buffer_add(&work, or_empty(texts[i]), strlen(or_empty(texts[i])) + 1);
    FOR_EACH(variable, &spec->env)
        buffer_add(&work, *variable, strlen(*variable) + 1);
    return text_hash(work.data, work.size);
}

const char *script_start_constraint(const struct job_spec *spec, const struct array *array)
{
    return spec->after.count                                          ? "--dependency"
           : spec->hold                                               ? "--hold"
           : spec->begin_ms > wall_ms()                               ? "--begin"
           : array->at_once && array->at_once < (int64_t)array->count ? "a % limit on its array"
                                                                      : NULL;
}
