/* A libFuzzer target: any bytes, as a script, give a sound job or an error, and what a start of
 * that job needs can be worked out. */

#include "compat/sbatch/sbatch.h"
#include "core/job/units.h"
#include "core/script/script.h"
#include "fuzz.h"

static void prepare_start(const struct job_spec *spec)
{
    struct job_identity job = {.id = 2, .array_id = spec->array != NULL, .name = spec->name};
    AUTO(strings) env = {0};
    AUTO(strings) argv = {0};
    strings_split(&env, "A=1 PATH=/bin", " ");
    sbatch_environment(spec, &job, &env);
    sbatch_interpreter(&spec->script, &argv);
    require(argv.count == 1 || argv.count == 2);
    free(sbatch_file_name(spec->output, &job));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct sbatch_input input = {
        .path = "job.sh",
        .text = (const char *)data,
        .size = size,
        .default_gpus = 1,
        .machine = {.cpus = 16, .mem_mib = 64000, .card_mib = 8000, .gpus = 4},
        .now_ms = INT64_C(1893499200000),
    };
    AUTO(job_spec) spec = {0};
    AUTO(sbatch_result) result = {0};
    AUTO(error) err = {0};
    if (!sbatch_read(&input, &spec, &result, &err)) {
        require(text_after(or_empty(err.message), "job.sh:"));
        return 0;
    }
    struct request *request = &spec.request;
    request_complete(request, 0);
    require(request->gpus >= 0 && request->cpus >= 1 && request->time_seconds >= 0);
    require(request->mem_mib >= 0 && request->mem_mib <= LARGEST_MIB);
    require(request->gpu_mem_mib >= 0 && request->gpu_mem_mib <= LARGEST_MIB);
    prepare_start(&spec);
    return 0;
}
