/* Takes GPU memory of any kind, by any route, in the primary context as the CUDA runtime does.
 *
 *     cap-client ROUTE[+per-thread] STEP...       the routes are in route.c
 *
 *     KIND MIB         take memory of a kind in kinds.c, and print "ok" or "refused"
 *     free             give back the latest that was taken
 *     forget           leave it taken, so that `free` means the one before
 *     device N         use device N; other steps use device 0
 *     release, reset   end the primary context
 *     green            make a green context, with no other, and use it; print "ok" or "refused"
 *     end-green        destroy it
 *     route ROUTE      take the later steps by another route
 *     init             start the driver, and make no context
 *     fork FILE        leave a child behind until the file exists
 *     info             print "FREE/TOTAL" in MiB
 *     race N MIB       N threads take pieces until they are refused; print how many they got
 *     churn N          take and give back pieces of changing size, N times
 *     peek NAME        open and close the file that a variable names, which drops any lock on it
 *     clearenv         clear the environment
 *     getenv NAME      print a variable, or "unset"
 *     touch FILE, until FILE
 *     exec COMMAND...
 *
 * Any other failure of the driver ends the program with status 1. */

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "kinds.h"

enum {
    MOST_HELD = 256,
    MOST_THREADS = 64,
};

struct client {
    struct route route;
    CUdevice device;
    CUcontext context;
    CUgreenCtx green;
    struct held held[MOST_HELD];
    size_t held_count;
    size_t piece_bytes;
    _Atomic int pieces;
};

static _Noreturn void misuse(const char *word)
{
    fprintf(stderr, "cap-client: cannot make sense of '%s'\n", word);
    exit(2);
}

static const char *next_word(char ***words)
{
    if (!**words)
        misuse((*words)[-1]);
    return *(*words)++;
}

static size_t next_number(char ***words)
{
    const char *word = next_word(words);
    char *end;
    size_t number = strtoull(word, &end, 10);
    if (end == word || *end)
        misuse(word);
    return number;
}

static void need_context(struct client *client)
{
    const struct route *route = &client->route;
    if (client->context)
        return;
    MUST(VIA(cuInit, 0));
    MUST(VIA(cuDevicePrimaryCtxRetain, &client->context, client->device));
    MUST(cuCtxSetCurrent(client->context));
}

static bool was_granted(CUresult result)
{
    if (result != CUDA_ERROR_OUT_OF_MEMORY)
        must_succeed("an allocation", result);
    return result == CUDA_SUCCESS;
}

static void *take_pieces(void *argument)
{
    struct client *client = argument;
    const struct route *route = &client->route;
    MUST(cuCtxSetCurrent(client->context));
    for (CUdeviceptr address; was_granted(VIA(cuMemAlloc_v2, &address, client->piece_bytes));)
        client->pieces++;
    return NULL;
}

static void race(struct client *client, size_t thread_count)
{
    pthread_t threads[MOST_THREADS];
    if (thread_count > MOST_THREADS)
        misuse("race");
    for (size_t i = 0; i < thread_count; i++)
        pthread_create(&threads[i], NULL, take_pieces, client);
    for (size_t i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    printf("%d\n", client->pieces);
}

static void churn(const struct route *route, size_t rounds)
{
    CUdeviceptr pieces[701] = {0};
    size_t count = sizeof pieces / sizeof *pieces;
    for (size_t i = 0; i < rounds + count; i++) {
        CUdeviceptr *piece = &pieces[i * 263 % count];
        MUST(VIA(cuMemFree_v2, *piece));
        *piece = 0;
        if (i < rounds)
            MUST(VIA(cuMemAlloc_v2, piece, (i % 61 + 1) * 4096));
    }
}

#define IS(name) (strcmp(step, name) == 0)

static void gpu_step(struct client *client, const char *step, char ***words)
{
    const struct route *route = &client->route;
    need_context(client);
    if (kind_named(step) && client->held_count < MOST_HELD) {
        struct held *held = &client->held[client->held_count];
        *held = (struct held){kind_named(step), next_number(words) << 20};
        bool granted = was_granted(held->kind->take(route, held));
        client->held_count += granted;
        puts(granted ? "ok" : "refused");
    } else if (IS("free") && client->held_count) {
        const struct held *held = &client->held[--client->held_count];
        held->kind->give_back(route, held);
    } else if (IS("forget") && client->held_count) {
        client->held_count--;
    } else if (IS("release") || IS("reset")) {
        MUST(IS("reset") ? VIA(cuDevicePrimaryCtxReset_v2, client->device)
                         : VIA(cuDevicePrimaryCtxRelease_v2, client->device));
        client->context = NULL;
    } else if (IS("info")) {
        size_t free_bytes, total_bytes, device_bytes;
        MUST(VIA(cuMemGetInfo_v2, &free_bytes, &total_bytes));
        MUST(VIA(cuDeviceTotalMem_v2, &device_bytes, client->device));
        must_succeed("the comparison of the two totals",
                     device_bytes == total_bytes ? CUDA_SUCCESS : CUDA_ERROR_UNKNOWN);
        printf("%zu/%zu\n", free_bytes >> 20, total_bytes >> 20);
    } else if (IS("race")) {
        size_t thread_count = next_number(words);
        client->piece_bytes = next_number(words) << 20;
        race(client, thread_count);
    } else if (IS("churn")) {
        churn(route, next_number(words));
    } else {
        misuse(step);
    }
}

static void await_file(const char *path)
{
    while (access(path, F_OK) != 0)
        usleep(5000);
}

static void leave_child(const char *until)
{
    if (fork() != 0)
        return;
    close(STDOUT_FILENO);
    await_file(until);
    _exit(0);
}

static void use_green_context(struct client *client)
{
    const struct route *route = &client->route;
    MUST(VIA(cuInit, 0));
    puts(was_granted(green_context_create(route, client->device, &client->green)) ? "ok"
                                                                                  : "refused");
    MUST(cuCtxGetCurrent(&client->context));
}

static void take_step(struct client *client, const char *step, char ***words)
{
    const struct route *route = &client->route;
    if (IS("init")) {
        MUST(VIA(cuInit, 0));
    } else if (IS("route")) {
        if (!route_parse(next_word(words), &client->route))
            misuse(step);
    } else if (IS("fork")) {
        leave_child(next_word(words));
    } else if (IS("green")) {
        use_green_context(client);
    } else if (IS("end-green")) {
        MUST(cuCtxSetCurrent(NULL));
        MUST(OF_CUDA_12_4(cuGreenCtxDestroy, client->green));
        client->context = NULL;
    } else if (IS("device")) {
        client->device = (CUdevice)next_number(words);
        client->context = NULL;
    } else if (IS("peek")) {
        const char *path = getenv(next_word(words));
        if (!path || close(open(path, O_RDONLY)) != 0)
            misuse(step);
    } else if (IS("clearenv")) {
        clearenv();
    } else if (IS("getenv")) {
        const char *value = getenv(next_word(words));
        puts(value ? value : "unset");
    } else if (IS("touch")) {
        close(creat(next_word(words), 0644));
    } else if (IS("until")) {
        await_file(next_word(words));
    } else if (IS("exec") && **words) {
        execvp(**words, *words);
        misuse(**words);
    } else {
        gpu_step(client, step, words);
    }
}

int main(int argc, char **argv)
{
    struct client client = {0};
    if (argc < 2 || !route_parse(argv[1], &client.route))
        misuse(argc < 2 ? "" : argv[1]);
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (char **words = argv + 2; *words;) {
        const char *step = next_word(&words);
        take_step(&client, step, &words);
    }
    return 0;
}
