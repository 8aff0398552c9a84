/* Times what the cap could slow, and prints the median in nanoseconds.
 *
 *     cap-time launch|looked-up|graph|plain|async|exec */

#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "nvidia/cuda.h"

enum {
    ROUNDS = 201
};

static CUgraphExec empty_graph(void)
{
    CUgraph graph;
    CUgraphExec runnable;
    if (cuGraphCreate(&graph, 0) || cuGraphInstantiateWithFlags(&runnable, graph, 0))
        exit(1);
    return runnable;
}

static int launch(CUgraphExec graph)
{
    (void)graph;
    return cuLaunchKernel(NULL, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL) != CUDA_SUCCESS;
}

/* As the CUDA runtime launches. */
static int launch_looked_up(CUgraphExec graph)
{
    (void)graph;
    static __typeof__(cuLaunchKernel) *function;
    if (!function && cuGetProcAddress("cuLaunchKernel", (void **)&function, 12000, 0))
        return 1;
    return function(NULL, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL) != CUDA_SUCCESS;
}

static int launch_graph(CUgraphExec graph)
{
    return cuGraphLaunch(graph, NULL) != CUDA_SUCCESS;
}

static int plain(CUgraphExec graph)
{
    (void)graph;
    CUdeviceptr address;
    return cuMemAlloc_v2(&address, 1 << 20) || cuMemFree_v2(address);
}

static int async(CUgraphExec graph)
{
    (void)graph;
    CUdeviceptr address;
    return cuMemAllocAsync(&address, 1 << 20, NULL) || cuMemFreeAsync(address, NULL);
}

static int run_true(CUgraphExec graph)
{
    (void)graph;
    pid_t child;
    int status;
    return posix_spawn(&child, "/bin/true", NULL, NULL, (char *[]){"true", NULL}, environ) ||
           waitpid(child, &status, 0) != child || status;
}

static long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static int ascending(const void *a, const void *b)
{
    return (*(const long *)a > *(const long *)b) - (*(const long *)a < *(const long *)b);
}

static int time_it(int (*work)(CUgraphExec), int repeats)
{
    CUcontext context;
    if (cuInit(0) || cuCtxCreate_v2(&context, 0, 0))
        return 1;
    CUgraphExec graph = empty_graph();
    long times[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        long start = now_ns();
        for (int i = 0; i < repeats; i++)
            if (work(graph))
                return 1;
        times[round] = (now_ns() - start) / repeats;
    }
    qsort(times, ROUNDS, sizeof *times, ascending);
    printf("%ld\n", times[ROUNDS / 2]);
    return 0;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int (*work)(CUgraphExec);
        int repeats;
    } cases[] = {{"launch", launch, 1000},      {"looked-up", launch_looked_up, 1000},
                 {"graph", launch_graph, 1000}, {"plain", plain, 50},
                 {"async", async, 100},         {"exec", run_true, 1}};
    for (size_t i = 0; argc == 2 && i < sizeof cases / sizeof *cases; i++)
        if (strcmp(argv[1], cases[i].name) == 0)
            return time_it(cases[i].work, cases[i].repeats);
    return 2;
}
