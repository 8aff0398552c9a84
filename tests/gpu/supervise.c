/* Runs one check for tests/gpu/run, and then kills every process that the check has left.
 *
 *     supervise SECONDS USER COMMAND...
 *
 * USER is "-" to stay as we are, or UID:GID[:GID...] for root to run the command as that user.
 * The exit status is the command's, or 124 if the time ran out or a signal interrupted us, or 125
 * if the command could not be started. */

#include <grp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "time_limit.h"

enum {
    EXIT_TIMED_OUT = 124,
    EXIT_NOT_STARTED = 125,
    LONGEST_SECONDS = 24 * 3600,
    SIGNAL_POLL_MS = 100,
};

static const int stop_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
static volatile sig_atomic_t interrupted;

static void note_interruption(int number)
{
    interrupted = number;
}

static bool become_user(const char *user, struct error *err)
{
    AUTO(strings) words = {0};
    strings_split(&words, user, ":");
    if (words.count < 2)
        return error_set(err, "'%s' is not UID:GID", user);
    AUTO_FREE id_t *ids = allocate(words.count, sizeof *ids);
    for (size_t i = 0; i < words.count; i++) {
        int64_t id;
        if (!text_to_integer(words.items[i], 0, UINT32_MAX - 1, &id))
            return error_set(err, "'%s' is not a user's or a group's number", words.items[i]);
        ids[i] = (id_t)id;
    }
    return (setgroups(words.count - 1, ids + 1) == 0 && setgid(ids[1]) == 0 &&
            setuid(ids[0]) == 0) ||
           error_system(err, "cannot become user %u", ids[0]);
}

/* A session of its own keeps the command away from the caller's terminal. */
static _Noreturn void start_command(const char *user, char **command)
{
    struct error err = {0};
    setsid();
    if (text_equal(user, "-") || become_user(user, &err)) {
        execvp(command[0], command);
        error_system(&err, "cannot run %s", command[0]);
    }
    say("%s", err.message);
    _exit(EXIT_NOT_STARTED);
}

int main(int argc, char **argv)
{
    int64_t seconds;
    if (argc < 4 || !text_to_integer(argv[1], 1, LONGEST_SECONDS, &seconds)) {
        fputs("usage: supervise SECONDS USER COMMAND...\n", stderr);
        return EXIT_NOT_STARTED;
    }
    for (size_t i = 0; i < COUNT(stop_signals); i++)
        signal(stop_signals[i], note_interruption);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t child = fork();
    if (child < 0) {
        perror("supervise: fork");
        return EXIT_NOT_STARTED;
    }
    if (child == 0)
        start_command(argv[2], argv + 3);

    int status = 0;
    bool ended = false;
    for (int64_t deadline = monotonic_ms() + seconds * 1000;
         !ended && !interrupted && monotonic_ms() < deadline;)
        ended = wait_within(child, SIGNAL_POLL_MS, &status);
    if (!kill_descendants())
        say("a process of this check is stuck in the kernel, and cannot be killed");
    if (!ended)
        return EXIT_TIMED_OUT;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
