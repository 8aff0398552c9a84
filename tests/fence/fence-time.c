/* fence-time LEVEL NODE...: hides the nodes from one child after another. Prints two medians, in
 * microseconds: entering the fence, and the child's whole life, which includes its removal. */

#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "node/fence/fence.h"

enum {
    ROUNDS = 301
};

static int ascending(const void *a, const void *b)
{
    const int64_t *first = a, *second = b;
    return (*first > *second) - (*first < *second);
}

static int64_t median(int64_t *times)
{
    qsort(times, ROUNDS, sizeof *times, ascending);
    return times[ROUNDS / 2];
}

static _Noreturn void enter(enum fence_level level, const struct strings *nodes, int64_t *took_us)
{
    struct error err = {0};
    int64_t start = monotonic_us();
    bool entered = fence_enter(level, nodes, &err);
    *took_us = monotonic_us() - start;
    if (!entered)
        say("%s", err.message);
    _exit(!entered);
}

int main(int argc, char **argv)
{
    AUTO(error) err = {0};
    enum fence_level level;
    if (argc < 3 || !fence_level_parse(argv[1], &level, &err)) {
        fputs("usage: fence-time LEVEL NODE...\n", stderr);
        return 2;
    }
    AUTO(strings) nodes = {0};
    strings_add_all(&nodes, argv + 2);
    int64_t lives[ROUNDS];
    int64_t *entries =
        mmap(NULL, sizeof lives, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (entries == MAP_FAILED)
        return 1;
    for (int round = 0; round < ROUNDS; round++) {
        int64_t start = monotonic_us();
        pid_t child = fork();
        if (child == 0)
            enter(level, &nodes, &entries[round]);
        int status;
        if (child < 0 || waitpid(child, &status, 0) < 0 || status != 0)
            return 1;
        lives[round] = monotonic_us() - start;
    }
    printf("%" PRId64 " %" PRId64 "\n", median(entries), median(lives));
    return 0;
}
