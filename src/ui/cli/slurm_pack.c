/* gpulot slurm pack, which runs many scripts in a few allocations, and the worker command that each
 * allocation runs. */

#include <inttypes.h>
#include <unistd.h>

#include "base/file.h"
#include "cluster/slurm/pack/requests.h"
#include "cluster/slurm/pack/start.h"
#include "cluster/slurm/pack/worker.h"
#include "compat/sbatch/options.h"
#include "core/job/options.h"
#include "ui/cli/commands.h"
#include "ui/cli/slurm_status.h"

#define FOR_SCRIPT "script-"

enum {
    LARGEST_LIST_BYTES = 1 << 30
};

static const struct flag flags[] = {
    {"gpu-mem", "SIZE", "each script's lot on its GPU, such as 2G (default: the whole GPU)"},
    {"nodes", "N", "at most this many allocations, each on one node (default: 1)", 'N'},
    {FOR_SCRIPT "gpus", "N", "GPUs for each script, overriding its own request"},
    {FOR_SCRIPT "cpus", "N", "CPUs for each script, overriding its own request"},
    {FOR_SCRIPT "mem", "SIZE", "host memory for each script, overriding its own request"},
    {FOR_SCRIPT "time", "D",
     "time limit for each script, such as 90s or 2h; a bare number is minutes"},
    {"retries", "N", "run a script again, up to N times, if it fails"},
    {"gpu-type", "TEXT",
     "use only GPUs of this Slurm type, or with TEXT in their name; 'any' allows all"},
    {"fence", "LEVEL", "require this fence: namespace, landlock or environment"},
    {"list", "FILE", "read script paths from FILE, one per line (- for standard input)"},
    {"sbatch", "OPTION", "pass on an option that only this site's sbatch has"},
    {"dry-run", NULL, "check the scripts and print the request; submit nothing"},
    {0},
};

static size_t measure_sbatch_option(char **argv, struct error *err)
{
    struct option_reader reader = {FOR_SBATCH, argv};
    AUTO(error) complaint = {0};
    while (option_next(&reader, &complaint))
        if (!reader.letters || !*reader.letters)
            return reader.next;
    if (reader.option || !strstr(err->message, "did you mean"))
        error_set(err, "%s; see `gpulot slurm pack --help`", complaint.message);
    return 0;
}

static bool read_overrides(const struct arguments *arguments, struct job_spec *overrides,
                           struct error *err)
{
    FOR_EACH(given, arguments) {
        const char *name = text_after(given->flag->name, FOR_SCRIPT);
        if (name && !job_option_apply(overrides, name, given->value, err))
            return error_set(err, "--" FOR_SCRIPT "%s", err->message + strlen("--"));
    }
    return apply_job_flags(arguments, overrides, err);
}

static bool add_listed(struct script_reader *reader, const char *path, struct error *err)
{
    AUTO(buffer) text = {0};
    if (text_equal(path, "-") ? !fd_read_all(STDIN_FILENO, LARGEST_LIST_BYTES, &text, err)
                              : !file_read(path, LARGEST_LIST_BYTES, &text, err))
        return false;
    if (strlen(or_empty(text.data)) != text.size)
        return error_set(err, "%s has NUL bytes; write one path per line, in UTF-8", path);
    normalize_line_ends(&text);
    for (char *rest = text.data; rest;) {
        AUTO_FREE char *script = text_trimmed(strsep(&rest, "\r\n"));
        if (*script && !script_reader_add(reader, script, err))
            return false;
    }
    return true;
}

static bool read_scripts(const struct arguments *arguments, struct script_reader *reader,
                         struct error *err)
{
    if (!script_reader_begin(reader, err))
        return false;
    FOR_EACH(path, &arguments->operands)
        if (!script_reader_add(reader, *path, err))
            return false;
    FOR_EACH(given, arguments)
        if (text_equal(given->flag->name, "list") && !add_listed(reader, given->value, err))
            return false;
    const struct plan *plan = &reader->round->plan;
    return plan->tasks || plan->done_before ? script_reader_end(reader, err)
                                            : error_set(err, "the list names no script");
}

static void say_script_notes(struct script_reader *reader)
{
    struct strings *ignored = &reader->result.ignored;
    for (size_t i = ignored->count; i--;)
        if (text_equal(ignored->items[i], "--partition") ||
            text_equal(ignored->items[i], "--account") || text_equal(ignored->items[i], "--qos"))
            strings_remove(ignored, i);
    AUTO_FREE char *list = strings_join(ignored, ", ");
    if (ignored->count)
        say("ignored in the scripts: %s; give pack any that the allocations need", list);
    FOR_EACH(remark, &reader->result.remarks)
        say("%s", *remark);
    int64_t unlimited = reader->needs.without_limit;
    if (unlimited)
        say("%" PRId64 " script%s no time limit, and may be cut off and started again when an "
            "allocation's time ends; --script-time gives one",
            unlimited, unlimited == 1 ? " has" : "s have");
}

/* "2 allocations of: OPTIONS", for each type of GPU. */
static char *describe_requests(const struct plan *plan)
{
    struct buffer text = {0};
    FOR_EACH(request, &plan->requests) {
        AUTO_FREE char *options = strings_shell_line(&request->options);
        if (request->count)
            buffer_printf(&text, "%s%" PRId64 " allocation%s of: %s", text.size ? "; and " : "",
                          request->count, plural(request->count), options);
    }
    return buffer_take(&text);
}

static bool submit_round(const struct arguments *arguments, const struct allocation_options *user,
                         struct script_reader *reader, bool *published, struct error *err)
{
    struct round *round = reader->round;
    struct plan *plan = &round->plan;
    if (!requests_plan(plan, user, &reader->needs, err))
        return false;
    say_script_notes(reader);
    bool dry = argument(arguments, "dry-run");
    AUTO(strings) jobs = {0};
    if (!dry && !(*published = round_start(round, &jobs, err)))
        return false;
    FOR_EACH(job, &jobs)
        puts(*job);
    fflush(stdout);
    AUTO_FREE char *requests = describe_requests(plan);
    AUTO_FREE char *before = text_format(" (%" PRId64 " more are done already)", plan->done_before);
    if (!dry && (int64_t)jobs.count < plan->allocations)
        say("sbatch took only %zu of the allocations, which will do all the work", jobs.count);
    say("%s %" PRId64 " script%s%s into %s", dry ? "would pack" : "packed", plan->tasks,
        plural(plan->tasks), plan->done_before ? before : "", requests);
    if (plan->objection)
        say(OBJECTION_FORMAT, plan->objection);
    return true;
}

static bool check_idle(const struct round *latest, struct error *err)
{
    AUTO(allocations) allocations = {0};
    if (!latest->plan.number)
        return true;
    if (!allocations_query(&allocations, latest, 0, err))
        return false;
    int64_t live = allocations_live(&allocations);
    AUTO_FREE char *name = round_job_name(latest);
    return !live || error_set(err,
                              "the pack in %s still has %" PRId64 " allocation%s; wait for it, end "
                              "it with `scancel --name=%s`, or give other scripts their own --dir",
                              latest->pack, live, plural(live), name);
}

/* Leaves no files behind unless it sets `*published`. */
static bool add_round(const struct arguments *arguments, const struct job_spec *overrides,
                      const struct allocation_options *user, bool *published, struct error *err)
{
    AUTO(round) latest = {0};
    AUTO(round) round = {0};
    AUTO(settings) settings = {0};
    AUTO(strings) env = {0};
    strings_add_all(&env, environ);
    if (!settings_load(&settings, &env, err) ||
        !round_open_latest(&latest, pack_directory(arguments), err) || !check_idle(&latest, err))
        return false;
    struct script_reader reader = {&round, overrides, settings.default_gpu_mem_mib,
                                   user->asked.gpu_type};
    bool fine = round_create(&round, &latest, err) && read_scripts(arguments, &reader, err);
    if (fine && round.plan.tasks)
        fine = submit_round(arguments, user, &reader, published, err);
    else if (fine)
        say("nothing to do: %" PRId64 " of %" PRId64 " done; to run them again, give another --dir",
            round.plan.done_before, round.plan.done_before);
    script_reader_free(&reader);
    if (!*published)
        round_discard(&round);
    return fine;
}

static int pack_scripts(const struct arguments *arguments, struct error *err)
{
    if (!arguments->operands.count && !argument(arguments, "list"))
        return usage_error(err, "pack needs scripts: gpulot slurm pack --gpu-mem 2G jobs/*.sbatch");
    AUTO(job_spec) overrides = {.request = request_unset()};
    AUTO(allocation_options) user = {.most_allocations = 1};
    unset_slurm_user_variables();
    if (!read_overrides(arguments, &overrides, err) ||
        !argument_integer(arguments, "nodes", 1, MOST_ALLOCATIONS, &user.most_allocations, err) ||
        !allocation_options_read(&user, &arguments->passed, err))
        return EXIT_USAGE;
    FOR_EACH(given, arguments)
        if (text_equal(given->flag->name, "sbatch"))
            strings_add(&user.site_options, given->value);
    bool published = false;
    if (!add_round(arguments, &overrides, &user, &published, err))
        return EXIT_FAILURE;
    if (published && argument(arguments, "wait"))
        return show_pack(arguments, false, err);
    AUTO_FREE char *directory = text_shell_word(pack_directory(arguments));
    bool named = argument(arguments, "dir");
    if (published)
        say("`gpulot slurm status%s%s` shows progress", named ? " --dir " : "",
            named ? directory : "");
    return EXIT_SUCCESS;
}

static int work(const struct arguments *arguments, struct error *err)
{
    const struct strings *operands = &arguments->operands;
    if (operands->count < 2)
        return usage_error(err, "only the allocations of `gpulot slurm pack` run this command");
    return pack_work(operands->items[0], operands->items[1], operands->items + 2, err)
               ? EXIT_SUCCESS
               : EXIT_FAILURE;
}

const struct command slurm_pack_command = {
    .name = "slurm pack",
    .usage = "slurm pack [OPTION...] [SBATCH-OPTION...] SCRIPT...",
    .summary = "Run many scripts in a few allocations, several to a GPU",
    .details =
        "It prints the allocations' job ids. Options of sbatch, such as --partition, --gres,\n"
        "--cpus-per-task, --mem and --time, describe each allocation; by default each has a "
        "node's\n"
        "GPUs and their share of its CPUs and memory. Running it again runs only the scripts that\n"
        "are unfinished or failed. It needs no admin rights, only a directory that the nodes "
        "share.",
    .example = "gpulot slurm pack --gpu-mem 2G --nodes 4 --partition gpu jobs/*.sbatch\n"
               "gpulot slurm status",
    .flags = {flags, pack_flags},
    .measure_option = measure_sbatch_option,
    .run = pack_scripts,
};

const struct command slurm_work_command = {
    .name = "slurm work", .usage = "slurm work DIRECTORY TOKEN [ARGUMENT...]", .run = work};
