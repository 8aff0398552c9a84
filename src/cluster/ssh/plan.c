#include "cluster/ssh/plan.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"
#include "cluster/ssh/directory.h"
#include "core/job/name.h"
#include "core/job/options.h"

const struct field spread_source_fields[] = {
    FIELD(1, spread_source, path),
    FIELD(2, spread_source, text),
    FIELD(3, spread_source, key),
    {0},
};

static const struct field kind_fields[] = {FIELD(1, spread_kind, offset), {0}};

const struct field spread_plan_fields[] = {
    FIELD(1, spread_plan, hosts),
    FIELD(2, spread_plan, earlier_hosts),
    FIELD(3, spread_plan, directory),
    FIELD(4, spread_plan, env),
    FIELD(5, spread_plan, umask),
    FIELD(6, spread_plan, options),
    FIELD(7, spread_plan, ignores_scheduler),
    LIST_FIELD(8, spread_plan, kinds, kind_fields),
    FIELD(9, spread_plan, digest),
    {0},
};

static const struct field job_fields[] = {
    FIELD(1, spread_job, key),
    FIELD(2, spread_job, offset),
    FIELD(3, spread_job, index),
    FIELD(4, spread_job, kind),
    FIELD(5, spread_job, earlier_attempts),
    FIELD(6, spread_job, title),
    {0},
};

const struct field spread_jobs_fields[] = {
    {1, FIELD_LIST, 0, job_fields, sizeof(struct spread_job)},
    {0},
};

bool spread_plan_read(struct spread_plan *plan, const char *run, struct error *err)
{
    AUTO_FREE char *path = path_join(run, "plan");
    plan->run = text_copy(run);
    return packed_read(path, spread_plan_fields, plan, err) &&
           ((plan->directory && plan->hosts.count <= MOST_SPREAD_HOSTS &&
             plan->earlier_hosts.count <= MOST_SPREAD_HOSTS) ||
            error_set(err, "%s is damaged", path));
}

bool spread_plan_write(const struct spread_plan *plan, struct error *err)
{
    AUTO_FREE char *path = path_join(plan->run, "plan");
    return packed_write(path, spread_plan_fields, plan, err);
}

void spread_plan_free(struct spread_plan *plan)
{
    text_replace(&plan->run, NULL);
    pack_release(spread_plan_fields, plan);
}

bool spread_jobs_read(struct spread_jobs *jobs, const char *run, struct error *err)
{
    AUTO_FREE char *path = path_join(run, "jobs");
    return packed_read(path, spread_jobs_fields, jobs, err);
}

bool spread_jobs_write(const struct spread_jobs *jobs, const char *run, struct error *err)
{
    AUTO_FREE char *path = path_join(run, "jobs");
    return packed_write(path, spread_jobs_fields, jobs, err);
}

void spread_jobs_free(struct spread_jobs *jobs)
{
    pack_release(spread_jobs_fields, jobs);
}

bool spread_source_read(struct spread_source *source, const char *run, int64_t offset,
                        struct error *err)
{
    AUTO_FREE char *path = path_join(run, "sources");
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return error_system(err, "cannot read %s", path);
    if (offset < 0 || offset >= status.st_size)
        return error_set(err, "%s is damaged", path);
    struct buffer all = {.size = (size_t)status.st_size};
    all.data = mmap(NULL, all.size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (all.data == MAP_FAILED)
        return error_system(err, "cannot read %s", path);
    bool read = unpack_from_run(spread_source_fields, &all, &(size_t){(size_t)offset}, source, err);
    munmap(all.data, all.size);
    return read || error_context(err, "%s", path);
}

static bool apply_options(const struct spread_plan *plan, struct job_spec *spec, struct error *err)
{
    FOR_EACH(option, &plan->options) {
        AUTO_FREE char *copy = text_copy(*option);
        char *value = copy;
        const char *name = strsep(&value, "=");
        if (!job_option_apply(spec, name, or_empty(value), err))
            return false;
    }
    return true;
}

bool spread_source_parse(const struct spread_source *source, const struct spread_plan *plan,
                         struct sbatch_machine machine, struct job_spec *spec,
                         struct sbatch_result *result, struct error *err)
{
    char *text = (char *)or_empty(source->text.data);
    if (!source->path) {
        *spec = (struct job_spec){.request = request_unset(), .name = job_name_of_line(text)};
        strings_add_all(&spec->argv, (char *[]){"/bin/sh", "-c", text, NULL});
        return apply_options(plan, spec, err);
    }
    AUTO(job_spec) given = {.request = request_unset()};
    if (!apply_options(plan, &given, err))
        return false;
    struct sbatch_input input = {.path = source->path,
                                 .text = text,
                                 .size = source->text.size,
                                 .env = &plan->env,
                                 .request = &given.request,
                                 .name = given.name,
                                 .default_gpus = 1,
                                 .machine = machine};
    return sbatch_read(&input, spec, result, err) && apply_options(plan, spec, err);
}

void spread_source_free(struct spread_source *source)
{
    pack_release(spread_source_fields, source);
}
