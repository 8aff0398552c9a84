/* What must hold for any script, tried on scripts made from a fixed seed. */

#include "compat/sbatch/options.h"
#include "reading.h"

enum {
    ROUNDS = 2000
};

#define PICK(seed, choices) ((choices)[random_below(seed, COUNT(choices))])

static const struct sample {
    const char *name, *abbreviation;
    char letter;
    const char *values[3];
} samples[] = {
    {"job-name", "job", 'J', {"fit", "two words", "50%#1"}},
    {"time", "time", 't', {"5", "1-12", "02:30:00"}},
    {"cpus-per-task", "cpus-per-t", 'c', {"1", "4", "12"}},
    {"ntasks", "ntasks", 'n', {"1", "2", "3"}},
    {"gres", "gres", 0, {"gpu", "gpu:a100:2", "shard:2"}},
    {"mem", "mem", 0, {"100", "2G", "0"}},
    {"output", "out", 'o', {"%x.log", "my logs/%j", "/dev/null"}},
    {"array", "arr", 'a', {"1-3", "0-99:3%4", "1,5,9"}},
    {"dependency", "dep", 'd', {"afterok:1:2", "singleton", "after:3+5"}},
    {"signal", "sig", 0, {"USR1", "B:TERM@9", "10@5"}},
    {"partition", "part", 'p', {"gpu", "a,b", "long"}},
};

static void add_value(uint64_t *seed, const char *value, struct buffer *out)
{
    int64_t style = strchr(value, ' ') ? 1 + random_below(seed, 2) : random_below(seed, 3);
    const char *quote = style == 0 ? "" : style == 1 ? "'" : "\"";
    buffer_add_text(out, quote);
    for (; *value; value++)
        buffer_printf(out, "%s%c", !*quote && *value == '#' ? "\\" : "", *value);
    buffer_add_text(out, quote);
}

static void add_spelling(uint64_t *seed, const struct sample *sample, const char *value,
                         struct buffer *out)
{
    static const char *const gaps[] = {" ", "\t", "   "};
    static const char *const line_breaks[] = {
        "",
        "\n#SBATCH",
        " # it's a comment\n#SBATCH",
        "\n\n##SBATCH --nonsense\n# SBATCH -c 99\n#SBATCH",
    };
    buffer_add_text(out, PICK(seed, line_breaks));
    buffer_add_text(out, PICK(seed, gaps));
    bool joined = random_below(seed, 2);
    if (sample->letter && random_below(seed, 2)) {
        buffer_printf(out, "-%c%s", sample->letter, joined ? "" : PICK(seed, gaps));
    } else {
        buffer_printf(out, "--%s", random_below(seed, 2) ? sample->name : sample->abbreviation);
        buffer_add_text(out, joined ? "=" : PICK(seed, gaps));
    }
    add_value(seed, value, out);
}

/* The same options twice: one plain option a line, and in any of the spellings that Slurm takes. */
static void make_scripts(uint64_t *seed, struct buffer *plain, struct buffer *varied)
{
    buffer_add_text(plain, "#!/bin/sh");
    buffer_add_text(varied, "#!/bin/sh\n#SBATCH");
    for (int64_t left = random_below(seed, 8); left >= 0; left--) {
        const struct sample *sample = &PICK(seed, samples);
        const char *value = PICK(seed, sample->values);
        buffer_printf(plain, "\n#SBATCH --%s='%s'", sample->name, value);
        add_spelling(seed, sample, value, varied);
    }
    buffer_add_text(varied, "\ndate\n#SBATCH -J late\n");
}

TEST(the_spelling_of_options_changes_nothing)
{
    uint64_t seed = 1;
    for (int round = 0; round < ROUNDS; round++) {
        AUTO(buffer) plain = {0};
        AUTO(buffer) varied = {0};
        make_scripts(&seed, &plain, &varied);
        AUTO(reading) first = read_input(input_of(plain.data));
        AUTO(reading) second = read_input(input_of(varied.data));
        AUTO_FREE char *expected = summary_of(&first), *actual = summary_of(&second);
        if (first.err.message || !text_equal(actual, expected))
            fail_msg("%s\ngave '%s', not '%s'", varied.data, actual, expected);
    }
}

TEST(crlf_and_a_byte_order_mark_change_nothing)
{
    uint64_t seed = 2;
    for (int round = 0; round < ROUNDS; round++) {
        AUTO(buffer) plain = {0};
        AUTO(buffer) clean = {0};
        AUTO(buffer) saved = {0};
        make_scripts(&seed, &plain, &clean);
        buffer_add_text(&saved, random_below(&seed, 2) ? "\xef\xbb\xbf" : "");
        for (const char *at = clean.data; *at; at++)
            buffer_printf(&saved, "%s%c", *at == '\n' && random_below(&seed, 4) ? "\r" : "", *at);
        AUTO(reading) first = read_input(input_of(clean.data));
        AUTO(reading) second = read_input(input_of(saved.data));
        AUTO_FREE char *expected = summary_of(&first), *actual = summary_of(&second);
        assert_string_equal(actual, expected);
        assert_string_equal(second.spec.script.data, clean.data);
    }
}

TEST(a_damaged_script_is_a_sound_job_or_an_error_that_names_the_file)
{
    static const char bytes[] = "-=:,%#'\"\\ \n09x\x80";
    uint64_t seed = 3;
    int refused = 0;
    for (int round = 0; round < ROUNDS; round++) {
        AUTO(buffer) plain = {0};
        AUTO(buffer) script = {0};
        make_scripts(&seed, &plain, &script);
        for (int64_t left = random_below(&seed, 3); left >= 0; left--)
            script.data[random_below(&seed, (int64_t)script.size)] = PICK(&seed, bytes);
        struct sbatch_input input = input_of(script.data);
        input.size = script.size;
        AUTO(reading) reading = read_input(input);
        if (reading.err.message) {
            assert_non_null(text_after(reading.err.message, "job.sh:"));
            refused++;
            continue;
        }
        request_complete(&reading.spec.request, 0);
        assert_in_range(reading.spec.request.cpus, 1, MOST_CPUS);
        assert_in_range(reading.spec.request.gpus, 0, MOST_REQUESTED_GPUS);
    }
    assert_in_range(refused, ROUNDS / 10, ROUNDS * 9 / 10);
}

TEST(an_option_with_a_letter_too_many_is_suggested)
{
    for (const struct slurm_option *option = slurm_options; option->name; option++) {
        if (!(option->programs & FOR_SBATCH) || text_equal(option->name, "tasks-per-node"))
            continue; /* the latter is then as near to --ntasks-per-node */
        AUTO_FREE char *slip = text_format("--z%s=1", option->name);
        AUTO_FREE char *suggestion = text_format("did you mean --%s?", option->name);
        AUTO(reading) reading = read_options(slip);
        assert_contains(reading.err.message, suggestion);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_spelling_of_options_changes_nothing),
        cmocka_unit_test(crlf_and_a_byte_order_mark_change_nothing),
        cmocka_unit_test(a_damaged_script_is_a_sound_job_or_an_error_that_names_the_file),
        cmocka_unit_test(an_option_with_a_letter_too_many_is_suggested),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
