#include "ui/cli/command.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "unit.h"

TEST(asking_for_an_option_that_the_command_lacks_aborts)
{
    static const struct flag flags[] = {{"json"}, {"lines", "N"}, {0}};
    static const struct command command = {"report", .flags = {flags}};
    AUTO(arguments) arguments = {0};
    AUTO(error) err = {0};
    assert_true(arguments_parse(&command, (char *[]){"report", "--json", NULL}, &arguments, &err));
    assert_string_equal(argument(&arguments, "json"), "");
    assert_null(argument(&arguments, "lines"));

    pid_t pid = fork();
    if (pid == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        _exit(argument(&arguments, "jsno") != NULL);
    }
    int status;
    assert_int_equal(waitpid(pid, &status, 0), pid);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(asking_for_an_option_that_the_command_lacks_aborts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
