/* gpulot selftest: starts the installed copy of tests/gpu/run. */

#include <unistd.h>

#include "base/file.h"
#include "ui/cli/commands.h"

static const struct flag flags[] = {
    {"log", "FILE", "where to save the report (default: gpulot-selftest-DATE-TIME.log)"},
    {"budget", "SECONDS", "stop after this time, and list the checks not run (default: 450)"},
    {"jobs", "N", "how many small checks to run at once (default: depends on CPUs and GPU)"},
    {"list", NULL, "list the checks, and run none"},
    {0},
};

static int selftest(const struct arguments *arguments, struct error *err)
{
    AUTO_FREE char *script = path_of_private_file("selftest/tests/gpu/run", err);
    if (!script)
        return EXIT_FAILURE;
    AUTO(strings) argv = {0};
    strings_add_all(&argv, (char *[]){"bash", script, NULL});
    strings_add_all(&argv, arguments->typed + 1);
    execvp(argv.items[0], argv.items);
    error_system(err, "cannot run bash, which the checks are written in");
    return EXIT_FAILURE;
}

const struct command selftest_command = {
    .name = "selftest",
    .usage = "selftest [OPTION...] [GROUP...]",
    .summary = "Test gpulot on this machine's GPUs, and write a report to attach to a bug",
    .details =
        "It takes under 8 minutes, and uses only idle cards and queues of its own. Started by\n"
        "root, it runs each check as an ordinary user too. The report has no user names, host\n"
        "names, home paths or full UUIDs. It exits with 1 if a check failed or was not run in "
        "time.",
    .example = "gpulot selftest\ngpulot selftest --log cap.log probe cap",
    .flags = {flags},
    .run = selftest,
};
