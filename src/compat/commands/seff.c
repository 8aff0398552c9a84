/* seff: how much of its CPUs and memory a job used. */

#include <inttypes.h>
#include <stdio.h>

#include "compat/commands/flags.h"
#include "compat/commands/job_fields.h"
#include "compat/commands/jobs.h"
#include "compat/commands/notation.h"

static const struct query_option options[] = {{"debug", NO_VALUE, 'd'}, {0}};

static bool take_flag(int flag, const char *value, void *context, struct error *err)
{
    (void)flag, (void)value, (void)context, (void)err;
    return true;
}

/* Prints the fact between two texts. */
static void print_fact(const char *before, const struct job_row *row, enum fact fact,
                       const char *after)
{
    AUTO_FREE char *raw = job_fact(row, fact), *text = text_printable(or_empty(raw));
    printf("%s%s%s", before, text, after);
}

static double percent(int64_t part, int64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

static void print_size(int64_t kib)
{
    bool is_large = kib >= 1 << 20;
    printf("%.2f %s\n", (double)kib / (is_large ? 1 << 20 : 1 << 10), is_large ? "GB" : "MB");
}

static void print_memory(const char *kind, int64_t used_kib, int64_t requested_mib)
{
    printf("%s Utilized: ", kind);
    print_size(used_kib);
    if (requested_mib <= 0)
        return;
    printf("%s Efficiency: %.2f%% of ", kind, percent(used_kib, requested_mib * 1024));
    print_size(requested_mib * 1024);
}

static void print_usage(const struct job_row *row)
{
    const struct job_view *job = row->job;
    const struct host_usage *usage = &job->outcome.usage;
    int64_t cpu_ms = usage->user_cpu_ms + usage->system_cpu_ms;
    int64_t core_ms = outcome_ran_ms(&job->outcome, row->row_format->now_ms) * job->request.cpus;
    AUTO_FREE char *cpu = duration_text(cpu_ms / 1000, false);
    printf("CPU Utilized: %s\nCPU Efficiency: %.2f%% of ", cpu, percent(cpu_ms, core_ms));
    print_fact("", row, FACT_CORE_TIME, " core-walltime\n");
    print_fact("Job Wall-clock time: ", row, FACT_ELAPSED, "\n");
    print_memory("Memory", usage->peak_rss_kib, job->request.mem_mib);
    if (job->request.gpus)
        print_memory("GPU Memory", job->outcome.peak_mib * 1024, job->request.gpu_mem_mib);
}

static void print_job(const struct job_view *job)
{
    AUTO(row_format) row_format = row_format_of(false);
    const struct job_row row = {job, 1, &row_format};
    print_fact("Job ID: ", &row, FACT_RAW_ID, "\n");
    if (job->array_id)
        print_fact("Array Job ID: ", &row, FACT_ID, "\n");
    print_fact("Cluster: gpulot\nUser/Group: ", &row, FACT_USER, "/");
    print_fact("", &row, FACT_GROUP, "\n");
    print_fact("State: ", &row, FACT_STATE, "");
    if (job_has_finished(job->state))
        printf(" (exit code %" PRId64 ")", job->outcome.signal ? 0 : job->outcome.exit_code);
    print_fact(job->request.cpus == 1 ? "\nCores: " : "\nNodes: 1\nCores per node: ", &row,
               FACT_CPUS, "\n");
    if (job_has_finished(job->state))
        print_usage(&row);
    else
        print_fact("Efficiency not available for jobs in the ", &row, FACT_STATE, " state.\n");
}

static bool report(const char *id, struct error *err)
{
    AUTO(selection) selection = {0};
    AUTO(client) client = {0};
    AUTO(answer) found = {0};
    if (!select_ids(&selection, id, err) || !client_open(&client, err) ||
        !jobs_find(&client, &selection, false, &found, err))
        return false;
    if (!found.jobs.count)
        return error_set(err, "Job not found.");
    print_job(found.jobs.items); /* an array's id is also that of its first task */
    return true;
}

static int run(char **argv, struct error *err)
{
    AUTO(strings) ids = {0};
    int status;
    if (!flags_read(&seff_command, argv, options, take_flag, NULL, &ids, &status, err))
        return status;
    if (ids.count != 1)
        error_set(err, "name one job");
    return ids.count == 1 && report(ids.items[0], err) ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct slurm_command seff_command = {
    "seff",
    "Usage: seff ID\n\n"
    "Says how much of its CPUs, its memory and its GPU memory a finished job used.\n\n"
    "Example:\n  seff 12_3\n",
    run,
};
