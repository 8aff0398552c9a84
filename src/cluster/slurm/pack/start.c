#include "cluster/slurm/pack/start.h"

#include "base/file.h"
#include "base/process.h"
#include "cluster/slurm/pack/allocations.h"

/* One backslash in a pattern turns its % fields off, and the allocations then share a file. */
static char *output_option(const struct round *round)
{
    char special = strchr(round->path, '\\') ? '\\' : '%';
    struct buffer option = {0};
    buffer_add_text(&option, "--output=");
    for (const char *at = round->path; *at; at++)
        for (int times = 0; times <= (*at == special); times++)
            buffer_add(&option, at, 1);
    buffer_add_text(&option, special == '%' ? "/slurm/%j.out" : "/slurm/all.out");
    return buffer_take(&option);
}

static void add_command(const struct round *round, const struct allocation_size *shape,
                        struct strings *argv)
{
    AUTO_FREE char *program = path_of_program();
    AUTO(strings) worker = {0};
    strings_add_all(&worker, (char *[]){"exec", program, "slurm", "work", round->pack,
                                        round->plan.token, NULL});
    strings_add_all(argv, (char *[]){"sbatch", "--parsable", "--nodes=1", "--requeue",
                                     "--open-mode=append", NULL});
    strings_add_all(argv, shape->options.items);
    strings_take(argv, output_option(round));
    strings_add(argv, "--job-name");
    strings_take(argv, round_job_name(round));
    strings_add(argv, "--wrap");
    strings_take(argv, strings_shell_line(&worker));
}

bool round_start(struct round *round, const struct allocation_size *shape, struct strings *jobs,
                 struct error *err)
{
    round->plan.allocations = shape->allocations;
    round->plan.chunk_size = shape->chunk_size;
    if (!round_write_plan(round, err))
        return false;
    AUTO(strings) argv = {0};
    add_command(round, shape, &argv);
    while ((int64_t)jobs->count < shape->allocations) {
        AUTO_FREE char *output = output_of_with_stderr(argv.items);
        if (!output)
            break;
        strings_take(jobs, text_slice(output, strcspn(output, ";\n")));
    }
    if (!jobs->count) {
        AUTO_FREE char *options = strings_shell_line(&shape->options);
        return error_set(
            err, "sbatch refused an allocation with %s; your own options override these", options);
    }
    if (round_publish(round, err))
        return true;
    allocations_cancel(round, false);
    return false;
}
