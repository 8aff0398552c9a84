/* Names of signals, and --signal. */

#include <signal.h>
#include <strings.h>

#include "compat/sbatch/values.h"

enum {
    DEFAULT_WARNING_SECONDS = 60,
    LONGEST_WARNING_SECONDS = 65535
};

static const struct {
    const char *name;
    int number;
} signals[] = {
    {"HUP", SIGHUP},   {"INT", SIGINT},   {"QUIT", SIGQUIT}, {"ABRT", SIGABRT}, {"KILL", SIGKILL},
    {"ALRM", SIGALRM}, {"TERM", SIGTERM}, {"CHLD", SIGCHLD}, {"USR1", SIGUSR1}, {"USR2", SIGUSR2},
    {"PIPE", SIGPIPE}, {"URG", SIGURG},   {"CONT", SIGCONT}, {"STOP", SIGSTOP}, {"TSTP", SIGTSTP},
    {"TTIN", SIGTTIN}, {"TTOU", SIGTTOU}, {"XCPU", SIGXCPU},
};

int signal_number(const char *name)
{
    int64_t number;
    if (text_to_integer(name, 1, NSIG - 1, &number))
        return (int)number;
    if (strncasecmp(name, "SIG", 3) == 0)
        name += 3;
    for (size_t i = 0; i < COUNT(signals); i++)
        if (strcasecmp(name, signals[i].name) == 0)
            return signals[i].number;
    return 0;
}

bool parse_warning(const char *text, struct warning *warning, struct error *err)
{
    AUTO_FREE char *copy = text_copy(text);
    size_t prefix = strspn(copy, "BbRr"); /* R concerns reservations */
    char *rest = copy + prefix + (copy[prefix] == ':');
    *warning = (struct warning){
        .script_only = strcspn(copy, "Bb") < prefix,
        .seconds = DEFAULT_WARNING_SECONDS,
    };
    warning->signal = signal_number(strsep(&rest, "@"));
    if (prefix <= 2 && warning->signal &&
        (!rest || text_to_integer(rest, 0, LONGEST_WARNING_SECONDS, &warning->seconds)))
        return true;
    return error_set(err, "'%s' is not a signal and a time; write it like USR1@90 or B:TERM@120",
                     text);
}
