#include "core/job/frameworks.h"

#include "base/env.h"

void frameworks_allocate_on_demand(struct strings *env)
{
    static const struct {
        const char *name, *value;
    } settings[] = {
        {"XLA_PYTHON_CLIENT_PREALLOCATE", "false"},
        {"TF_FORCE_GPU_ALLOW_GROWTH", "true"},
    };
    for (size_t i = 0; i < COUNT(settings); i++)
        if (!env_get(env, settings[i].name))
            env_set(env, settings[i].name, settings[i].value);
}

bool runs_unbounded_vllm(const struct job_spec *spec)
{
    AUTO_FREE char *words = strings_join(&spec->argv, " ");
    AUTO_FREE char *text = text_format("%s\n%s", or_empty(spec->script.data), words);
    for (char *c = text; (c = strchr(c, '_'));)
        *c = '-';
    return (strstr(text, "vllm serve") || strstr(text, "vllm.entrypoints")) &&
           !strstr(text, "gpu-memory-utilization") && !strstr(text, "kv-cache-memory");
}
