/* driver-probe prints what NVIDIA's driver, or the simulated one, does in each of the situations
 * that the simulator imitates. docs/reference/selftest.md describes the output and how CI uses it.
 */

#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "probe.h"
#include "time_limit.h"

#define USAGE                                                                                    \
    "Usage: driver-probe [--time-limit SECONDS] [PREFIX...]\n"                                   \
    "Prints what the driver does, as lines of NAME: VALUE; with PREFIX, only the names that\n"   \
    "start with it. It uses the first card of CUDA_VISIBLE_DEVICES, and changes no setting.\n"   \
    "Each experiment may take SECONDS (default: 20). The exit status is 1 if there is no card\n" \
    "or an experiment hung or crashed.\n"

enum {
    EXIT_USAGE = 2,
    DEFAULT_LIMIT_SECONDS = 20,
    LONGEST_TMPDIR = 48, /* the paths of MPS's sockets must fit in 108 bytes */
};

static const struct experiment *const groups[] = {
    driver_experiments, visibility_experiments, node_experiments,       context_experiments,
    memory_experiments, exit_experiments,       checkpoint_experiments, mps_experiments,
};

/* What the running experiment has found. It is shared, so it survives a hang or a crash. */
struct findings {
    char values[MOST_ANSWERS][TEXT_SIZE];
    char untried_reason[TEXT_SIZE];
};

struct probed_card *card;
const char *scratch_directory;
static struct findings *findings;
static const struct experiment *running;

void *shared_memory(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        abort();
    return memory;
}

void answer(const char *name, const char *pattern, ...)
{
    AUTO_FREE char *value = FORMAT_ARGUMENTS(pattern);
    for (size_t i = 0; i < MOST_ANSWERS; i++) {
        if (text_equal(running->names[i], name)) {
            snprintf(findings->values[i], TEXT_SIZE, "%s", value);
            return;
        }
    }
    abort(); /* the name is missing from the experiment's entry */
}

void answer_yes_no(const char *name, bool yes)
{
    answer(name, "%s", yes ? "yes" : "no");
}

void untried(const char *pattern, ...)
{
    char *reason = FORMAT_ARGUMENTS(pattern);
    if (!*findings->untried_reason)
        snprintf(findings->untried_reason, TEXT_SIZE, "%s", reason);
    free(reason);
    _exit(EXIT_SUCCESS);
}

/* Returns NULL if the experiment ended by itself, and otherwise what became of it. */
static const char *run_in_child(const struct experiment *experiment, int64_t limit_seconds)
{
    running = experiment;
    const char *temporary = or_empty(getenv("TMPDIR"));
    bool usable = *temporary == '/' && strlen(temporary) <= LONGEST_TMPDIR;
    AUTO_FREE char *directory = path_join(usable ? temporary : "/tmp", "driver-probe-XXXXXX");
    if (!mkdtemp(directory))
        return "failed: cannot make a temporary directory";
    pid_t child = fork();
    if (child == 0) {
        scratch_directory = directory;
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        /* So that no experiment becomes a client of somebody else's MPS. */
        setenv("CUDA_MPS_PIPE_DIRECTORY", directory, 1);
        setenv("CUDA_MPS_LOG_DIRECTORY", directory, 1);
        /* Inherited device nodes would look like the driver's own. */
        fd_close_from(STDERR_FILENO + 1);
        experiment->run();
        _exit(EXIT_SUCCESS);
    }
    int status = 0;
    bool ended = child > 0 && wait_within(child, limit_seconds * 1000, &status);
    kill_descendants();
    remove_tree(directory);
    if (child < 0)
        return "failed: cannot fork";
    return !ended ? "failed: timed out" : status ? "failed: crashed" : NULL;
}

static bool is_wanted(const char *name, char **prefixes)
{
    for (char **prefix = prefixes; *prefix; prefix++)
        if (text_after(name, *prefix))
            return true;
    return !*prefixes;
}

static bool has_wanted_answer(const struct experiment *experiment, char **prefixes)
{
    for (size_t i = 0; i < MOST_ANSWERS && experiment->names[i]; i++)
        if (is_wanted(experiment->names[i], prefixes))
            return true;
    return false;
}

/* Prints the behaviours at once, and adds the figures to `figures`, which are printed last. */
static void print_findings(const char *failure, char **prefixes, struct buffer *figures)
{
    for (size_t i = 0; i < MOST_ANSWERS && running->names[i]; i++) {
        const char *name = running->names[i];
        if (!is_wanted(name, prefixes))
            continue;
        AUTO_FREE char *missing =
            failure ? text_copy(failure) : text_format("untried: %s", findings->untried_reason);
        AUTO_FREE char *value =
            text_printable(*findings->values[i] ? findings->values[i] : missing);
        if (text_after(name, "figure."))
            buffer_printf(figures, "%s: %s\n", name, value);
        else
            printf("%s: %s\n", name, value);
    }
    fflush(stdout);
}

static bool is_known_prefix(char *prefix)
{
    for (size_t i = 0; i < COUNT(groups); i++)
        for (const struct experiment *experiment = groups[i]; experiment->run; experiment++)
            if (has_wanted_answer(experiment, (char *[]){prefix, NULL}))
                return true;
    return false;
}

static bool run_experiments(char **prefixes, int64_t limit_seconds)
{
    AUTO(buffer) figures = {0};
    AUTO_FREE char *no_card = NULL; /* the reason */
    bool all_ended = true;
    for (size_t i = 0; i < COUNT(groups); i++) {
        for (const struct experiment *experiment = groups[i]; experiment->run; experiment++) {
            bool finds_card = experiment == driver_experiments;
            if (!finds_card && (!has_wanted_answer(experiment, prefixes) ||
                                (no_card && !experiment->needs_no_card)))
                continue;
            *findings = (struct findings){0};
            const char *failure = run_in_child(experiment, limit_seconds);
            print_findings(failure, prefixes, &figures);
            all_ended &= !failure;
            if (finds_card && !*card->uuid)
                no_card = text_copy(failure ? failure : findings->untried_reason);
        }
    }
    fputs(or_empty(figures.data), stdout);
    fflush(stdout);
    if (no_card)
        fprintf(stderr, "driver-probe: there is no card to probe: %s\n", no_card);
    return all_ended && !no_card;
}

int main(int argc, char **argv)
{
    char **prefixes = argv + (argc > 0);
    int64_t limit_seconds = DEFAULT_LIMIT_SECONDS;
    if (text_equal(*prefixes, "--help")) {
        fputs(USAGE, stdout);
        return EXIT_SUCCESS;
    }
    if (text_equal(*prefixes, "--time-limit")) {
        if (!text_to_integer(or_empty(prefixes[1]), 1, 3600, &limit_seconds)) {
            fputs("driver-probe: --time-limit takes 1 to 3600 seconds\n", stderr);
            return EXIT_USAGE;
        }
        prefixes += 2;
    }
    for (char **prefix = prefixes; *prefix; prefix++) {
        if (!is_known_prefix(*prefix)) {
            AUTO_FREE char *shown = text_printable(*prefix);
            fprintf(stderr, "driver-probe: no name starts with '%s'\n" USAGE, shown);
            return EXIT_USAGE;
        }
    }
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    card = shared_memory(sizeof *card);
    findings = shared_memory(sizeof *findings);
    return run_experiments(prefixes, limit_seconds) ? EXIT_SUCCESS : EXIT_FAILURE;
}
