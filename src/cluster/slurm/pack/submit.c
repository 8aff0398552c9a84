#include "cluster/slurm/pack/submit.h"

#include "base/file.h"
#include "base/process.h"
#include "base/timed_child.h"

#define SCRIPT_NAME "batch-script"

enum {
    TEST_TIMEOUT_MS = 30000
};

/* Not --wrap, whose /bin/sh may be dash: that drops exported functions, such as `module`. */
bool submit_write_script(const struct round *round, struct error *err)
{
    AUTO_FREE char *program = path_of_program();
    AUTO(strings) worker = {0};
    strings_add_all(&worker,
                    (char *[]){program, "slurm", "work", round->pack, round->plan.token, NULL});
    AUTO_FREE char *line = strings_shell_line(&worker);
    AUTO_FREE char *text = text_format("#!/usr/bin/env bash\nexec %s \"$@\"\n", line);
    AUTO_FREE char *path = round_path(round, SCRIPT_NAME);
    return file_write(path, text, strlen(text), 0666, err);
}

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

char *submit_allocation(const struct round *round, const struct allocation_request *request,
                        const struct strings *arguments)
{
    AUTO(strings) argv = {0};
    strings_add_all(&argv, (char *[]){"sbatch", "--parsable", "--nodes=1", "--requeue",
                                      "--open-mode=append", NULL});
    strings_add_all(&argv, request->options.items);
    strings_take(&argv, output_option(round));
    strings_add(&argv, "--job-name");
    strings_take(&argv, round_job_name(round));
    strings_take(&argv, round_path(round, SCRIPT_NAME));
    if (request->gpu_type)
        strings_take(&argv, text_format(GPU_TYPE_ARGUMENT "%s", request->gpu_type));
    strings_add_all(&argv, arguments->items);
    AUTO_FREE char *output = output_of_with_stderr(argv.items);
    return output ? text_slice(output, strcspn(output, ";\n")) : NULL;
}

char *submit_find_objection(const struct strings *options)
{
    AUTO(strings) argv = {0};
    strings_add_all(&argv, (char *[]){"sbatch", "--test-only", "--nodes=1", NULL});
    strings_add_all(&argv, options->items);
    strings_add(&argv, "--wrap=true");
    AUTO(timed_child) child = timed_child_run(timed_child_exec, argv.items, TEST_TIMEOUT_MS);
    if (child.status == 0 || child.status == CHILD_TIMED_OUT)
        return NULL;
    AUTO(strings) lines = {0};
    strings_split(&lines, child.output, "\n");
    return strings_join(&lines, "; ");
}
