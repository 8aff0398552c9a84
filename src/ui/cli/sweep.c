#include "ui/cli/sweep.h"

#include <ctype.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "core/job/array.h"
#include "core/job/name.h"
#include "core/sweep/csv_file.h"
#include "core/sweep/fill.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

enum {
    LARGEST_USAGE_BYTES = 1 << 20
};

/* A script, or a program that a command names, may read the parameters' variables. */
static void add_usage(struct buffer *usage, const char *text)
{
    AUTO(strings) paths = {0};
    buffer_printf(usage, "%s\n", text);
    strings_split(&paths, text, " \t\n;&|");
    strings_add(&paths, text);
    FOR_EACH(path, &paths) {
        struct stat status;
        if (stat(*path, &status) < 0 || !S_ISREG(status.st_mode) || text_after(*path, "/dev/") ||
            usage->size + (size_t)status.st_size > LARGEST_USAGE_BYTES)
            continue;
        AUTO_FREE char *content = file_text(*path);
        buffer_printf(usage, "%s\n", or_empty(content));
    }
}

static char *usage_of(const struct arguments *arguments)
{
    struct buffer usage = {0};
    FOR_EACH(word, &arguments->command)
        add_usage(&usage, *word);
    FOR_EACH(path, &arguments->operands)
        add_usage(&usage, *path);
    FOR_EACH(given, arguments)
        if (text_equal(given->flag->name, "from"))
            add_usage(&usage, given->value);
    return buffer_take(&usage);
}

static bool add_file(struct sweep *sweep, const char *path, struct error *err)
{
    AUTO(buffer) bytes = {0};
    bool is_stdin = text_equal(path, "-");
    struct csv_input input = {is_stdin ? "standard input" : path, &bytes, sweep->usage,
                              MOST_JOBS_A_SUBMIT, &sweep->notes};
    return (is_stdin ? fd_read_all(STDIN_FILENO, LARGEST_CSV_BYTES, &bytes, err)
                     : file_read(path, LARGEST_CSV_BYTES, &bytes, err)) &&
           param_grid_add_csv(&sweep->grid, &input, err);
}

bool sweep_read(struct sweep *sweep, const struct arguments *arguments, struct error *err)
{
    if (!argument(arguments, "param") && !argument(arguments, "params"))
        return true;
    sweep->usage = usage_of(arguments);
    FOR_EACH(given, arguments) {
        const char *option = given->flag->name;
        if ((text_equal(option, "param") &&
             !param_grid_add_list(&sweep->grid, given->value, err)) ||
            (text_equal(option, "params") && !add_file(sweep, given->value, err)))
            return error_context(err, "--%s", option);
    }
    return true;
}

bool sweep_check_size(const struct sweep *sweep, int64_t jobs, const char *array, struct error *err)
{
    AUTO(array) tasks = {0};
    if (!sweep->grid.count)
        return true;
    if (array && !array_parse(array, &tasks, err))
        return false;
    double total =
        param_grid_size(&sweep->grid) * (double)jobs * (double)larger((int64_t)tasks.count, 1);
    return total <= MOST_JOBS_A_SUBMIT ||
           error_set(err,
                     "the sweep has %.15g jobs, and one submit takes at most %d; do it in parts",
                     total, MOST_JOBS_A_SUBMIT);
}

static bool mentions_variable(const char *text, const char *variable)
{
    return text && strcasestr(text, variable);
}

static void note_variables(struct sweep *sweep, const struct job_spec *spec)
{
    for (size_t i = 0; i < sweep->grid.names.count; i++) {
        if (sweep->used[i])
            continue;
        AUTO_FREE char *variable = param_variable(sweep->grid.names.items[i], true);
        sweep->used[i] = mentions_variable(spec->script.data, variable) ||
                         (!sweep->command && mentions_variable(sweep->usage, variable));
        FOR_EACH(word, &spec->argv)
            sweep->used[i] |= mentions_variable(*word, variable);
    }
}

/* An argument that is just a name in braces was probably meant for a parameter. */
static void note_unknown_names(struct sweep *sweep, const struct strings *argv)
{
    FOR_EACH(word, argv) {
        const char *inside = text_after(*word, "{");
        if (!inside)
            continue;
        AUTO_FREE char *name = text_slice(inside, strspn(inside, NAME_CHARACTERS));
        if (isalpha((unsigned char)*name) && text_equal(inside + strlen(name), "}") &&
            !text_equal(name, "print") /* awk's */ && !strings_contain(&sweep->grid.names, name))
            strings_take(&sweep->notes,
                         text_format("%s is no parameter, so it stays as it is", *word));
    }
}

/* Whether a file name pattern has one of these % fields. */
static bool has_field(const char *pattern, const char *letters)
{
    for (const char *at = pattern; (at = strchr(at, '%')); at += *at != '\0') {
        at += 1 + strspn(at + 1, "0123456789");
        if (*at && strchr(letters, *at))
            return true;
    }
    return false;
}

/* Adds a hash of what decides the job's log file, unless it is sure to lose nothing there. */
static void add_log(struct buffer *hashes, const struct job_spec *job)
{
    if (!job->output || has_field(job->output, "jJAS") || text_after(job->output, "/dev/") ||
        job->open_mode == OPEN_APPEND)
        return;
    AUTO_FREE char *key =
        text_format("%s\n%s\n%s", job->output, *job->output == '/' ? "" : or_empty(job->directory),
                    has_field(job->output, "x") ? or_empty(job->name) : "");
    buffer_add(hashes, &(uint64_t){text_hash(key, strlen(key))}, sizeof(uint64_t));
}

static void note_shared_log(struct sweep *sweep, struct buffer *hashes, const char *output)
{
    int64_t *items = (void *)hashes->data;
    size_t count = hashes->size / sizeof *items;
    if (count)
        qsort(items, count, sizeof *items, compare_int64);
    for (size_t i = 1; i < count && !sweep->shares_a_log; i++)
        if ((sweep->shares_a_log = items[i] == items[i - 1]))
            strings_take(&sweep->notes,
                         text_format("several jobs have the same log, %s, and each empties it when "
                                     "it starts; put %%j in its name",
                                     output));
}

bool sweep_add(struct sweep *sweep, struct submission *submission, struct job_spec *spec,
               struct error *err)
{
    if (!sweep->grid.count)
        return submission_add(submission, spec, err);
    if (!sweep_check_size(sweep, 1, spec->array, err))
        return false;
    note_variables(sweep, spec);
    if (!sweep->command) {
        sweep->command = strings_join(&spec->argv, " ");
        note_unknown_names(sweep, &spec->argv);
        param_grid_expand(&sweep->grid);
    }
    /* Other users see the name, so it must not come from a value unless the user says so. */
    bool has_name = spec->name;
    int64_t points = (int64_t)param_grid_size(&sweep->grid);
    AUTO(buffer) logs = {0};
    for (int64_t index = 0; index < points; index++) {
        AUTO(job_spec) point = {0};
        pack_copy(job_spec_fields, spec, &point);
        param_grid_point(&sweep->grid, index, &point.values);
        if (!spec_fill_params(&point, sweep->used, err))
            return false;
        if (!has_name)
            point.name = job_name_of_argv(spec->argv.items);
        add_log(&logs, &point);
        if (!submission_add(submission, &point, err))
            return false;
    }
    note_shared_log(sweep, &logs, spec->output);
    return true;
}

bool sweep_check_unused(const struct sweep *sweep, bool for_scripts, struct error *err)
{
    for (size_t i = 0; i < sweep->grid.names.count; i++) {
        if (sweep->used[i])
            continue;
        const char *name = sweep->grid.names.items[i];
        AUTO_FREE char *placeholder = text_format("{%s}", name);
        AUTO_FREE char *variable = param_variable(name, true);
        const char *similar = strcasestr(sweep->command, placeholder);
        if (similar && !text_after(similar, placeholder) &&
            (similar == sweep->command || similar[-1] != '$'))
            return error_set(
                err, "the parameter is spelled '%s', so %.*s would not be replaced; write %s", name,
                (int)strlen(placeholder), similar, placeholder);
        if (for_scripts)
            say("no script reads $%s, which holds the parameter %s; %s is not replaced inside a "
                "script",
                variable, name, placeholder);
        else
            say("the command never uses the parameter %s; write %s, or read $%s", name, placeholder,
                variable);
    }
    FOR_EACH(note, &sweep->notes)
        say("%s", *note);
    return true;
}

void sweep_free(struct sweep *sweep)
{
    param_grid_free(&sweep->grid);
    strings_free(&sweep->notes);
    free(sweep->usage);
    free(sweep->command);
}
