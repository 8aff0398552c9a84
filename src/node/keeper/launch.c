#include "node/keeper/launch.h"

#include <inttypes.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/env.h"
#include "base/file.h"
#include "base/process.h"
#include "node/machine/cpus.h"

static const struct field limit_fields[] = {
    FIELD(1, limit, resource),
    FIELD(2, limit, soft),
    FIELD(3, limit, hard),
    {0},
};

static const struct field account_fields[] = {
    FIELD(1, account, uid),
    FIELD(2, account, gid),
    FIELD(3, account, groups),
    {0},
};

const struct field context_fields[] = {
    FIELD(1, context, env),
    FIELD(2, context, directory),
    FIELD(3, context, user),
    FIELD(4, context, umask),
    FIELD(40, context, cpus),
    LIST_FIELD(5, context, limits, limit_fields),
    STRUCT_FIELD(6, context, account, account_fields),
    FIELD(7, context, log_dir),
    FIELD(8, context, niceness),
    {0},
};

const struct field array_shape_fields[] = {
    FIELD(1, array_shape, count),
    FIELD(2, array_shape, min),
    FIELD(3, array_shape, max),
    FIELD(4, array_shape, step),
    {0},
};

const struct field launch_fields[] = {
    FIELD(1, launch, id),
    FIELD(2, launch, attempt),
    FIELD(3, launch, array_id),
    FIELD(4, launch, array_index),
    STRUCT_FIELD(5, launch, array, array_shape_fields),
    STRUCT_FIELD(6, launch, spec, job_spec_fields),
    STRUCT_FIELD(7, launch, context, context_fields),
    STRUCT_FIELD(8, launch, lot, lot_fields),
    FIELD(9, launch, boot),
    FIELD(10, launch, local_dir),
    FIELD(11, launch, device_dir),
    FIELD(12, launch, sampler_path),
    FIELD(13, launch, nodes),
    FIELD(14, launch, kill_grace_seconds),
    FIELD(30, launch, by_system),
    FIELD(31, launch, cgroups),
    STRUCT_FIELD(70, launch, sizing, sizing_fields),
    {0},
};

/* The state comes last, so a record that was cut short does not look finished. */
const struct field outcome_fields[] = {
    FIELD(1, outcome, started_ms),
    FIELD(2, outcome, keeper_pid),
    FIELD(3, outcome, keeper_born),
    FIELD(4, outcome, job_pid),
    FIELD(5, outcome, job_born),
    FIELD(6, outcome, fence),
    FIELD(17, outcome, fence_reason),
    FIELD(7, outcome, peak_mib),
    FIELD(8, outcome, hit_lot),
    FIELD(9, outcome, wanted_mib),
    STRUCT_FIELD(60, outcome, card_full, card_full_fields),
    FIELD(10, outcome, reason),
    FIELD(11, outcome, remedy),
    FIELD(12, outcome, has_exit_code),
    FIELD(13, outcome, exit_code),
    FIELD(14, outcome, signal),
    FIELD(30, outcome, token),
    STRUCT_FIELD(83, outcome, sizing, sizing_fields),
    STRUCT_FIELD(93, outcome, suspension, suspension_fields),
    FIELD(50, outcome, mps),
    FIELD(15, outcome, ended_ms),
    FIELD(16, outcome, state),
    {0},
};

bool context_capture(struct context *context, const struct strings *env, struct error *err)
{
    strings_add_all(&context->env, env->items);
    cpu_set_t cpus = cpus_of_caller();
    context->cpus = cpus_text(&cpus);
    context->umask = umask(0);
    umask((mode_t)context->umask);
    context->niceness = getpriority(PRIO_PROCESS, 0);
    context->user = name_of_user(geteuid());
    for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
        struct rlimit limit;
        if (getrlimit(resource, &limit) == 0)
            *LIST_ADD(&context->limits) =
                (struct limit){resource, (int64_t)limit.rlim_cur, (int64_t)limit.rlim_max};
    }
    context->directory = get_current_dir_name();
    return context->directory || error_system(err, "cannot find the current directory");
}

bool context_is_within_reach(const struct context *context)
{
    FOR_EACH(limit, &context->limits) {
        struct rlimit own;
        if (getrlimit((int)limit->resource, &own) == 0 && (rlim_t)limit->soft > own.rlim_max)
            return false;
    }
    return context->niceness >= getpriority(PRIO_PROCESS, 0);
}

void context_free(struct context *context)
{
    pack_release(context_fields, context);
}

void launch_describe_machine(struct launch *launch, const struct machine *machine)
{
    launch->boot = text_copy(machine->home.boot);
    launch->local_dir = text_copy(machine->home.local);
    launch->device_dir = text_copy(machine->settings.device_dir);
    launch->sampler_path = text_copy(machine->sampler_path);
    launch->kill_grace_seconds = machine->settings.kill_grace_seconds;
    for (size_t i = 0; i < machine->sample.gpu_count; i++)
        strings_take(&launch->nodes, text_format("%s/nvidia%" PRId64, launch->device_dir,
                                                 machine->sample.gpus[i].minor));
}

char *launch_default_log(const struct launch *launch, const struct home *home)
{
    enum {
        LOGS_A_DIRECTORY = 1000
    };
    const char *own = launch->context.log_dir;
    return text_format("%s%s/%" PRId64 "/%" PRId64 ".log", own ? own : home->state,
                       own ? "" : "/logs", launch->id / LOGS_A_DIRECTORY, launch->id);
}

struct job_identity launch_identity(const struct launch *launch, const char *host)
{
    return (struct job_identity){
        .id = launch->id,
        .array_id = launch->array_id,
        .array_index = launch->array_index,
        .array_count = launch->array.count,
        .array_min = launch->array.min,
        .array_max = launch->array.max,
        .array_step = launch->array.step,
        .attempt = launch->attempt,
        .start_ms = wall_ms(),
        .uid = geteuid(),
        .gid = getegid(),
        .name = launch->spec.name,
        .user = launch->context.user,
        .host = host,
        .submit_directory = launch->context.directory,
    };
}

static void resolve_file(char **pattern, const struct launch *launch,
                         const struct job_identity *identity)
{
    AUTO_FREE char *name = *pattern ? sbatch_file_name(*pattern, identity) : NULL;
    if (name)
        text_replace(pattern, path_join(launch->spec.directory, name));
}

void launch_resolve_files(struct launch *launch, const struct home *home)
{
    struct job_spec *spec = &launch->spec;
    AUTO_FREE char *host = short_host_name();
    struct job_identity identity = launch_identity(launch, host);
    const char *submitted_in = launch->context.directory;
    text_replace(&spec->directory, spec->directory ? path_join(submitted_in, spec->directory)
                                                   : text_copy(submitted_in));
    resolve_file(&spec->input, launch, &identity);
    resolve_file(&spec->output, launch, &identity);
    resolve_file(&spec->error, launch, &identity);
    if (!spec->output)
        spec->output = launch_default_log(launch, home);
    if (text_equal(spec->error, spec->output))
        text_replace(&spec->error, NULL);
}

void launch_free(struct launch *launch)
{
    pack_release(launch_fields, launch);
}

int64_t outcome_ran_ms(const struct outcome *outcome, int64_t now_ms)
{
    int64_t until_ms = outcome->ended_ms ? outcome->ended_ms : now_ms;
    int64_t ms =
        until_ms - outcome->started_ms - suspension_total_ms(&outcome->suspension, until_ms);
    return outcome->started_ms ? larger(ms, 0) : 0;
}

void outcome_free(struct outcome *outcome)
{
    pack_release(outcome_fields, outcome);
}
