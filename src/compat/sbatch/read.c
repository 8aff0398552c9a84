/* From a script's bytes to a job: gathers the settings from each source, then applies them. */

#include <inttypes.h>
#include <strings.h>

#include "base/clock.h"
#include "base/env.h"
#include "base/file.h"
#include "compat/sbatch/directives.h"
#include "compat/sbatch/notes.h"
#include "compat/sbatch/resources.h"
#include "compat/sbatch/srun_lines.h"
#include "compat/sbatch/values.h"
#include "core/job/array.h"
#include "core/job/options.h"

enum {
    DEFAULT_NICE = 100,
    MOST_PRIORITY = INT32_MAX
};

static bool load_script(const struct sbatch_input *input, struct buffer *script, struct error *err)
{
    if (input->command && input->command->wrap)
        buffer_printf(script, "#!/bin/sh\n%s\n", input->command->wrap);
    else if (input->size > LARGEST_SCRIPT_BYTES)
        return error_set(err, "exceeds the limit of %d MiB for a script",
                         LARGEST_SCRIPT_BYTES >> 20);
    else if (input->size)
        buffer_add(script, input->text, input->size);
    normalize_line_ends(script);
    const char *text = or_empty(script->data);
    if (text_after(text, "\xff\xfe") || text_after(text, "\xfe\xff"))
        return error_set(err, "is saved as UTF-16; save it as UTF-8");
    if (strlen(text) != script->size)
        return error_set(err, "has NUL bytes, so it is not a script; to run a program, write "
                              "`gpulot submit -- PROGRAM`");
    if (!text[strspn(text, " \t\n")])
        return error_set(err, "the script is empty");
    if (text[strcspn(text, "\r\n")] == '\r')
        return error_set(err, "its lines end in CR alone; save it with LF or CRLF");
    return true;
}

static bool check_interpreter(const char *script, struct error *err)
{
    const char *program = text_after(script, "#!");
    if (program && !strchr("\n", program[strspn(program, " \t")]))
        return true;
    return error_set(err, "a script starts with #! and its interpreter; make #!/bin/bash the "
                          "first line");
}

static bool fail_stray_word(const char *word, struct error *err)
{
    if (!strcasecmp(word, "hetjob") || !strcasecmp(word, "packjob") || text_equal(word, ":"))
        return error_set(err,
                         "'%s' starts a heterogeneous job, which gpulot does not run; submit "
                         "its parts one by one",
                         word);
    return error_set(err,
                     "'%s' is not an option; quote a value that has spaces, and start a "
                     "comment with #",
                     word);
}

static bool fail_at_word(const char *path, const struct words *words, size_t index,
                         struct error *err)
{
    explain_typography(words->text.items[index], err);
    return error_context(err, "%s:%" PRId64, path, words->lines.items[index]);
}

static bool read_sbatch_words(const char *path, const struct words *words,
                              struct slurm_settings *settings, struct sbatch_result *result,
                              struct error *err)
{
    struct option_reader reader = {FOR_SBATCH, words->text.items};
    for (;;) {
        if (!option_next(&reader, err))
            return fail_at_word(path, words, reader.word, err);
        if (!reader.option)
            break;
        if (reader.option->setting == SET_WRAP)
            note_ignored(result, "#SBATCH --", reader.option->name);
        struct given given = {reader.option, reader.value, .source = FROM_SCRIPT, .path = path,
                              .line = words->lines.items[reader.word]};
        if (!settings_record(settings, given, result, err))
            return false;
    }
    if (reader.next == words->text.count)
        return true;
    fail_stray_word(words->text.items[reader.next], err);
    return fail_at_word(path, words, reader.next, err);
}

static void remember_line(const char *name, int64_t line, struct sbatch_lines *lines)
{
    if (text_equal(name, "gpus") || text_equal(name, "gpu-mem"))
        lines->gpus = line;
    else if (text_equal(name, "gpu-type") || text_equal(name, "gpu-id"))
        lines->gpu_type = line;
    else if (text_equal(name, "cpus"))
        lines->cpus = line;
    else if (text_equal(name, "mem"))
        lines->mem = line;
}

/* Each is "--NAME=VALUE", "--NAME VALUE" or a switch, on one line. */
static bool read_gpulot_words(const char *path, const struct words *words, int64_t now_ms,
                              struct job_spec *spec, struct sbatch_lines *lines, struct error *err)
{
    for (size_t i = 0; i < words->text.count; i++) {
        const char *word = words->text.items[i], *flag = text_after(word, "--");
        int64_t line = words->lines.items[i];
        if (!flag) {
            fail_stray_word(word, err);
            return fail_at_word(path, words, i, err);
        }
        AUTO_FREE char *name = text_slice(flag, strcspn(flag, "="));
        const char *value = text_after(flag + strlen(name), "=");
        if (!value && job_option_is_switch(name))
            value = "";
        if (!value && i + 1 < words->text.count && words->lines.items[i + 1] == line)
            value = words->text.items[++i];
        if (!value)
            error_set(err, "--%s needs a value", name);
        if (!value ||
            !(text_equal(name, "begin") ? parse_begin_option(value, now_ms, &spec->begin_ms, err)
                                        : job_option_apply(spec, name, value, err))) {
            explain_typography(word, err);
            return fail_at_word(path, words, i, err);
        }
        remember_line(name, line, lines);
    }
    return true;
}

/* `*slot` may hold a value from a #GPULOT line. That overrides #SBATCH lines, but not the
 * environment, the command line or gpulot's own flag. */
static void apply_text(char **slot, const struct given *given, const char *override)
{
    if (override)
        text_replace(slot, text_copy(override));
    else if (given && (!*slot || given->source > FROM_SCRIPT))
        text_replace(slot, *given->value ? text_copy(given->value) : NULL);
}

static bool apply_array(const struct given *given, const char *override, struct job_spec *spec,
                        struct error *err)
{
    AUTO(array) array = {0};
    if (given && !override && *given->value && !array_parse(given->value, &array, err))
        return given_error(given, err, "%s", err->message);
    apply_text(&spec->array, given, override);
    return true;
}

static void apply_file(char **pattern, const struct given *given)
{
    apply_text(pattern, given, NULL);
    if (given && *pattern && strcasecmp(*pattern, "none") == 0)
        text_replace(pattern, text_copy("/dev/null"));
}

static bool apply_files(const struct slurm_settings *settings, struct job_spec *spec,
                        struct error *err)
{
    apply_text(&spec->directory, setting(settings, SET_CHDIR), NULL);
    apply_file(&spec->input, setting(settings, SET_INPUT));
    apply_file(&spec->error, setting(settings, SET_ERROR));
    apply_file(&spec->output, setting(settings, SET_OUTPUT));
    if (!spec->output)
        spec->output = text_copy(spec->array ? "slurm-%A_%a.out" : "slurm-%j.out");
    const struct given *mode = setting(settings, SET_OPEN_MODE);
    if (!mode)
        return true;
    if (!strspn(mode->value, "aAtT"))
        return given_error(mode, err, "'%s' is neither append nor truncate", mode->value);
    spec->open_mode = strspn(mode->value, "aA") ? OPEN_APPEND : OPEN_TRUNCATE;
    env_set(&spec->variables, "SLURM_OPEN_MODE", spec->open_mode == OPEN_APPEND ? "a" : "t");
    return true;
}

static bool apply_priority(const struct slurm_settings *settings, struct job_spec *spec,
                           struct error *err)
{
    const struct given *given = setting(settings, SET_PRIORITY);
    int64_t priority = MOST_PRIORITY, nice = DEFAULT_NICE;
    if (given) {
        if (strcasecmp(given->value, "top") != 0 &&
            !text_to_integer(given->value, 0, UINT32_MAX, &priority))
            return given_error(given, err, "'%s' is neither a number nor TOP", given->value);
    } else if ((given = setting(settings, SET_NICE))) {
        if (given->value && !text_to_integer(given->value, -INT32_MAX, INT32_MAX, &nice))
            return given_error(given, err, "'%s' is not a whole number", given->value);
        priority = -nice;
    }
    if (given && (spec->request.priority == UNSET || given->source > FROM_SCRIPT))
        spec->request.priority = larger(-MOST_PRIORITY, smaller(priority, MOST_PRIORITY));
    return true;
}

static bool apply_timing(const struct slurm_settings *settings, int64_t now_ms,
                         struct job_spec *spec, struct error *err)
{
    spec->hold = setting(settings, SET_HOLD) != NULL;
    const struct given *given = setting(settings, SET_REQUEUE);
    spec->no_requeue |= settings->forbids_requeue;
    spec->requeue = (spec->requeue || given) && !spec->no_requeue;
    if (given && given->value && strcasecmp(given->value, "expedite") != 0)
        return given_error(given, err, "takes no value; its opposite is --no-requeue");
    if ((given = setting(settings, SET_BEGIN))) {
        int64_t seconds;
        if (!parse_begin(given->value, (now_ms ? now_ms : wall_ms()) / 1000, &seconds, err))
            return given_error(given, err, "%s", err->message);
        spec->begin_ms = larger(0, seconds) * 1000;
    }
    given = setting(settings, SET_DEPENDENCY);
    if (given && !parse_dependencies(given->value, spec, err))
        return given_error(given, err, "%s", err->message);
    given = setting(settings, SET_SIGNAL);
    if (given && !parse_warning(given->value, &spec->warning, err))
        return given_error(given, err, "%s", err->message);
    return true;
}

static void apply_variables(const struct slurm_settings *settings, struct job_spec *spec)
{
    static const struct {
        enum setting setting;
        const char *name;
    } exported[] = {
        {SET_ACCOUNT, "SLURM_JOB_ACCOUNT"}, {SET_DEPENDENCY, "SLURM_JOB_DEPENDENCY"},
        {SET_GPU_BIND, "SLURM_GPU_BIND"},   {SET_PARTITION, "SLURM_JOB_PARTITION"},
        {SET_QOS, "SLURM_JOB_QOS"},
    };
    for (size_t i = 0; i < COUNT(exported); i++)
        if (setting(settings, exported[i].setting))
            env_set(&spec->variables, exported[i].name,
                    setting_text(settings, exported[i].setting));
    const char *export = setting_text(settings, SET_EXPORT);
    if (export && strcasecmp(export, "ALL") != 0) {
        spec->export = text_copy(export);
        env_set(&spec->variables, "SLURM_EXPORT_ENV", export);
    }
}

/* Only the sbatch command acts on --wait and --test-only; `gpulot submit` has its own
 * equivalents. */
static bool check_flags(const struct slurm_settings *settings, const struct sbatch_input *input,
                        struct sbatch_result *result, struct error *err)
{
    if (input->command)
        return true;
    if (setting(settings, SET_WAIT))
        note_remark(result, REMARK_WAIT,
                    "a script's --wait is ignored; `gpulot submit --wait` and `gpulot wait` wait");
    return !setting(settings, SET_TEST_ONLY) ||
           given_error(setting(settings, SET_TEST_ONLY), err,
                       "the script asks not to be run; remove the option, and check it with "
                       "`gpulot submit --dry-run`");
}

static bool apply_settings(const struct slurm_settings *settings, const struct sbatch_input *input,
                           struct job_spec *spec, struct sbatch_result *result, struct error *err)
{
    bool wrapped = input->command && input->command->wrap;
    apply_text(&spec->name, setting(settings, SET_NAME), input->name);
    if (!spec->name)
        spec->name = text_copy(input->path ? path_base(input->path) : wrapped ? "wrap" : "sbatch");
    spec->script_path = text_copy(input->path);
    spec->comment = text_copy(setting_text(settings, SET_COMMENT));
    if (input->command)
        strings_add_all(&spec->argv, input->command->arguments.items);
    apply_variables(settings, spec);
    result->flags = (struct sbatch_flags){
        .wait = setting(settings, SET_WAIT),
        .parsable = setting(settings, SET_PARSABLE),
        .quiet = setting(settings, SET_QUIET),
        .test_only = setting(settings, SET_TEST_ONLY),
    };
    return check_flags(settings, input, result, err) &&
           apply_array(setting(settings, SET_ARRAY), input->array, spec, err) &&
           apply_files(settings, spec, err) && apply_priority(settings, spec, err) &&
           apply_timing(settings, input->now_ms, spec, err) &&
           resources_resolve(settings, input, spec, result, err);
}

bool sbatch_read(const struct sbatch_input *input, struct job_spec *spec,
                 struct sbatch_result *result, struct error *err)
{
    const struct sbatch_command *command = input->command;
    const char *unnamed = command && command->wrap ? "--wrap" : "standard input";
    const char *path = input->path ? input->path : unnamed;
    spec->request = request_unset();
    result->lines = (struct sbatch_lines){0};
    if (!load_script(input, &spec->script, err))
        return error_context(err, "%s", path);
    if (!check_interpreter(spec->script.data, err))
        return error_context(err, "%s:1", path);

    AUTO(directives) directives = {0};
    struct slurm_settings settings = {0};
    struct option_reader reader = {FOR_SBATCH, command ? command->options.items : NULL};
    if (!directives_read(path, spec->script.data, &directives, result, err) ||
        !read_sbatch_words(path, &directives.sbatch, &settings, result, err) ||
        !read_gpulot_words(path, &directives.gpulot, input->now_ms, spec, &result->lines, err) ||
        (input->env && !settings_read_environment(&settings, input->env, result, err)) ||
        !settings_read_command_line(&settings, &reader, result, err))
        return false;
    if (directives.other_scheduler_line && !setting(&settings, SET_IGNORE_PBS))
        note_remark(result, REMARK_OTHER_SCHEDULER,
                    "%s:%" PRId64 ": #PBS and #BSUB lines are not read; write them as #SBATCH",
                    path, directives.other_scheduler_line);
    return apply_settings(&settings, input, spec, result, err) &&
           srun_lines_check(path, &spec->script, err);
}
