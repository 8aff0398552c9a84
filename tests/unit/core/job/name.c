#include "core/job/name.h"

#include "unit.h"

static void a_line_is_named_after_its_program(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"python x.py", "python"},
        {"./lr=0.1/run.sh; echo done", "run.sh"},
        {"\"$HOME/bin/fit\" 3", "fit"},
        {"A=secret B+=a/secret bin/python x.py", "python"},
        {"A='a secret' B=\"it's a \\\" secret\" C=a\\ secret python", "python"},
        {"A=$(echo \"a ) secret\" | (cat; echo secret)) python", "python"},
        {"A=`echo secret` B=${X:-a secret} C=(a secret) python", "python"},
        {"(A=secret; python)", "python"},
        {"{ A=secret && python; }", "python"},
        {"2>secret <<<secret A=1 python", "python"},
        {"A=secret", "sh"},
        {"A=1 #secret", "sh"},
        {"A='unclosed secret", "sh"},
        {"A=$'a\\' secret \\'' python", "sh"},
        {"A=$(case x in x) secret;; esac) python", "sh"},
        {"\"python --token secret\"", "sh"},
        {"${PYTHON:-secret} x.py", "sh"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO_FREE char *name = job_name_of_line(cases[i][0]);
        assert_string_equal(name, cases[i][1]);
    }
}

static void assert_named(char *const *argv, const char *expected)
{
    AUTO_FREE char *name = job_name_of_argv(argv);
    assert_string_equal(name, expected);
}

static void mistaken_words_do_not_become_the_name(void **state)
{
    (void)state;
    assert_named((char *[]){"/usr/bin/python", "x.py", NULL}, "python");
    assert_named((char *[]){"A=a secret", "python", NULL}, "python");
    assert_named((char *[]){"curl -H token http://host/secret", NULL}, "curl");
    assert_named((char *[]){"A=secret python x.py", NULL}, "job");
    assert_named(NULL, "job");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_line_is_named_after_its_program),
        cmocka_unit_test(mistaken_words_do_not_become_the_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
