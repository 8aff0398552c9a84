/* Values in commands, judged by running the result with real shells. */

#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "core/sweep/fill.h"
#include "unit.h"

/* If any part of it ran as code, or was split or expanded, the output would differ. */
#define VALUE "a  b'\"$(echo ran)`echo ran`;echo ran\\ * {v} $HOME\nEOF\n')x"

static bool fill(char *const *argv, const char *value, struct job_spec *spec, struct error *err)
{
    bool used[MOST_PARAMS] = {0};
    strings_add_all(&spec->argv, argv);
    strings_take(&spec->values.params, text_format("v=%s", value));
    return spec_fill_params(spec, used, err);
}

static void assert_prints(char *const *argv, const char *value, const char *expected)
{
    AUTO(job_spec) spec = {0};
    AUTO(error) err = {0};
    if (!fill(argv, value, &spec, &err))
        fail_msg("%s: %s", spec.argv.items[spec.argv.count - 1], err.message);
    AUTO(strings) env = {0};
    strings_add(&env, "PATH=/usr/bin:/bin");
    job_values_export(&spec.values, &env);
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    pid_t child = fork();
    if (child == 0) {
        dup2(ends[1], STDOUT_FILENO);
        execvpe(spec.argv.items[0], spec.argv.items, env.items);
        _exit(EXIT_FAILURE);
    }
    close(ends[1]);
    AUTO(buffer) output = {0};
    assert_true(fd_read_all(ends[0], 4096, &output, &err));
    close(ends[0]);
    assert_int_equal(waitpid(child, NULL, 0), child);
    if (!text_equal(or_empty(output.data), expected))
        fail_msg("%s printed '%s'", spec.argv.items[spec.argv.count - 1], or_empty(output.data));
}

static void assert_refused(char *const *argv)
{
    AUTO(job_spec) spec = {0};
    AUTO(job_spec) plain = {0};
    AUTO(error) err = {0};
    AUTO_FREE char *line = strings_shell_line(&(struct strings){(char **)argv, 3});
    if (fill(argv, VALUE, &spec, &err))
        fail_msg("%s was accepted", line);
    assert_contains(err.message, "read the variable GPULOT_PARAM_V");
    assert_true(fill(argv, "1e-3", &plain, &err));
}

TEST(a_value_stays_text_however_it_is_quoted)
{
    char *texts[] = {
        "printf %s {v}",
        "printf %s \"{v}\"",
        "printf %s '{v}'",
        "printf %s \"$(printf %s {v})\"",
        "printf %s \"$(printf %s \"{v}\")\"",
        "printf %s \"`printf %s '{v}'`\"",
        "x={v}; printf %s \"$x\"",
        "printf %s $nothing{v}",
        "printf %s \"$nothing{v}\" # it's {v}",
        ": \\' \"\\\"\" '\\'; printf %s {v}",
        "printf %s \"$(case a in a) printf %s {v};; esac)\"",
        "printf %s \"$( (printf %s {v}) )\"",
        "head -c -1 <<EOF\n{v}\nEOF",
        "head -c -1 <<-EOF\n\t$(printf %s {v})\n\tEOF",
        ": <<'EOF'\nit's\nEOF\nprintf %s {v}",
        "f() { printf %s \"$1\"; }; f {v}",
        "eval \"$(echo :)\"; . /etc/os-release && printf %s {v}",
        "sh -c 'printf %s \"$1\"' - {v}",
        "printf %s {v} | awk '{ printf \"%s%s\", end, $0; end = \"\\n\" }'",
    };
    for (size_t i = 0; i < COUNT(texts); i++) {
        assert_prints((char *[]){"sh", "-c", texts[i], NULL}, VALUE, VALUE);
        assert_prints((char *[]){"bash", "-o", "pipefail", "-ec", "--", texts[i], NULL}, VALUE,
                      VALUE);
        assert_prints((char *[]){"env", "-i", "/bin/sh", "-c", texts[i], NULL}, VALUE, VALUE);
    }
    assert_prints((char *[]){"bash", "-c", "printf %s $'\\'{v}\\t'", NULL}, VALUE, "'" VALUE "\t");
    assert_prints((char *[]){"sh", "-c", "printf %s \"$0\"", "{v}", NULL}, VALUE, VALUE);
    assert_prints((char *[]){"sh", "-c", "printf '[%s]' {v} ${v} \\{v} {w}", NULL}, "",
                  "[][{v}][{w}]");
}

TEST(a_plain_value_works_in_code_too)
{
    assert_prints((char *[]){"sh", "-c", "echo $(({v} + 1)) {v}>&1", NULL}, "2", "3 2\n");
    assert_prints((char *[]){"sh", "-c", "sh -c 'echo {v}'; eval echo {v}", NULL}, "a/b",
                  "a/b\na/b\n");
    assert_prints((char *[]){"awk", "BEGIN {print {v} * 2}", NULL}, "1e1", "20\n");
}

TEST(any_other_value_is_refused_where_text_is_parsed_again)
{
    char *texts[] = {
        "eval echo {v}",
        "x={v}; command eval \"$x\"",
        "f() { eval \"$1\"; }; f {v}",
        "sh -c 'echo {v}'",
        "\"$SHELL\" -c 'echo {v}'",
        "echo {v} | bash",
        "echo {v} | xargs sh -c",
        "bash <<EOF\necho {v}\nEOF",
        "python3 - <<EOF\nprint('{v}')\nEOF",
        "bash <(echo {v})",
        "echo {v} >job.sh; sh job.sh",
        "ssh host echo {v}",
        "trap 'echo {v}' EXIT",
        "echo $(({v}))",
        "x={v}; ((x))",
        "echo $[{v}]",
        "echo ${a[{v}]}",
        "x={v}; echo ${y:x}",
        "x={v}; echo ${!x}",
        "a[{v}]=1",
        "[[ -n a && {v} -gt 1 ]]",
        "declare -i x; x={v}",
        "printf -v {v} a",
        "read {v}",
        "python3 -u -c 'print(\"{v}\")'",
        "sed 's/a/{v}/' file",
        "echo \"{v}",
    };
    for (size_t i = 0; i < COUNT(texts); i++)
        assert_refused((char *[]){"bash", "-c", texts[i], NULL});
    assert_refused((char *[]){"ssh", "host", "sh", "-c", "echo {v}", NULL});
    assert_refused((char *[]){"su", "ann", "-c", "echo {v}", NULL});
    assert_refused((char *[]){"flock", "file", "-c", "echo {v}", NULL});
    assert_refused((char *[]){"sh", "-c", "-{v}", NULL});
    assert_refused((char *[]){"fish", "-c", "echo {v}", NULL});
    assert_refused((char *[]){"srun", "python3.11", "-W", "ignore", "-c", "f({v})", NULL});
    assert_refused((char *[]){"perl", "-le", "print {v}", NULL});
}

TEST(the_arguments_of_a_script_take_any_value)
{
    AUTO(job_spec) spec = {0};
    AUTO(error) err = {0};
    assert_true(
        fill((char *[]){"python", "main.py", "parallel", "-c", "{v}", NULL}, VALUE, &spec, &err));
    assert_string_equal(spec.argv.items[4], VALUE);
}

TEST(a_here_document_that_expands_nothing_is_refused)
{
    AUTO(job_spec) spec = {0};
    AUTO(error) err = {0};
    assert_false(fill((char *[]){"sh", "-c", "cat <<'EOF'\n{v}\nEOF", NULL}, "EOF", &spec, &err));
    assert_contains(err.message, "write <<EOF without quotes");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_value_stays_text_however_it_is_quoted),
        cmocka_unit_test(a_plain_value_works_in_code_too),
        cmocka_unit_test(any_other_value_is_refused_where_text_is_parsed_again),
        cmocka_unit_test(the_arguments_of_a_script_take_any_value),
        cmocka_unit_test(a_here_document_that_expands_nothing_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
