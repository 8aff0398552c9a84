#include "ui/doctor/trial_jobs.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "core/job/units.h"
#include "nvidia/call.h"
#include "nvidia/checkpoint.h"
#include "nvidia/cuda.h"
#include "nvidia/mps/control.h"
#include "nvidia/query.h"

enum {
    MIB = 1 << 20,
    SAMPLE_MIB = 16,
    PATTERN = 0x5a,
};

#define CUDA(name, ...) \
    CALL(dlopen(CUDA_LIBRARY, RTLD_NOW), CUDA_ERROR_NOT_FOUND, name, __VA_ARGS__)
#define MUST(name, ...) succeeded(#name, CUDA(name, __VA_ARGS__), said)

static bool succeeded(const char *call, CUresult result, struct error *said)
{
    const char *name = NULL;
    if (result)
        CUDA(cuGetErrorName, result, &name);
    return !result || error_set(said, "%s fails with %s", call, name ? name : "an unknown error");
}

static bool fill_memory(CUdeviceptr *address, struct error *said)
{
    CUcontext context = NULL;
    return MUST(cuInit, 0) && MUST(cuCtxCreate_v2, &context, 0, 0) &&
           MUST(cuMemAlloc_v2, address, (size_t)SAMPLE_MIB * MIB) &&
           MUST(cuMemsetD8_v2, *address, PATTERN, (size_t)SAMPLE_MIB * MIB);
}

/* Each trial writes its finding to the error struct, whether it passes or fails. */
static bool try_fence(struct error *said)
{
    int count = 0;
    unsetenv("CUDA_VISIBLE_DEVICES");
    if (!MUST(cuInit, 0) || !MUST(cuDeviceGetCount, &count))
        return false;
    error_set(said, "a job with one GPU that unsets CUDA_VISIBLE_DEVICES sees %d", count);
    return count == 1;
}

static bool try_cap(struct error *said)
{
    int64_t mib = 0;
    size_t free_bytes = 0, total_bytes = 0;
    CUdeviceptr address = 0;
    text_to_integer(or_empty(getenv("GPULOT_GPU_MEM")), 1, LARGEST_MIB, &mib);
    if (!fill_memory(&address, said) || !MUST(cuMemGetInfo_v2, &free_bytes, &total_bytes))
        return false;
    bool refused = CUDA(cuMemAlloc_v2, &address, (size_t)mib * MIB) == CUDA_ERROR_OUT_OF_MEMORY;
    error_set(said, "a job in a lot of %s sees a card of %s, and is %s more", size_label(mib).text,
              size_label((int64_t)(total_bytes / MIB)).text, refused ? "refused" : "given");
    return refused && total_bytes / MIB == (size_t)mib;
}

static bool try_watchdog(struct error *said)
{
    CUdeviceptr address = 0;
    AUTO_FREE struct sample *sample = allocate(1, sizeof *sample);
    struct nvidia *nvidia =
        fill_memory(&address, said) ? nvidia_open(&sample->card_count, said) : NULL;
    if (!nvidia)
        return false;
    sample->gpu_count = sample->card_count;
    for (size_t card = 0; card < sample->card_count; card++)
        nvidia_read(nvidia, card, sample);
    bool found = false;
    FOR_EACH(process, &sample->processes)
        found |= process->pid == getpid() && process->mib >= SAMPLE_MIB;
    free(sample->processes.items);
    nvidia_close(nvidia);
    error_set(said, found ? "NVML shows how much memory each process uses"
                          : "NVML does not show the memory of a job's processes, so a job that "
                            "bypasses the cap is not killed");
    return found;
}

/* The child to be suspended. It writes a byte once it has filled its GPU memory, waits for a byte,
 * and writes another if the memory is unchanged. */
static _Noreturn void be_suspended(int socket)
{
    struct error *said = &(struct error){0};
    CUdeviceptr address = 0;
    char byte = 0, *copy = allocate(SAMPLE_MIB, MIB);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    bool intact = fill_memory(&address, said) && write(socket, "", 1) == 1 &&
                  read(socket, &byte, 1) == 1 &&
                  MUST(cuMemcpyDtoH_v2, copy, address, (size_t)SAMPLE_MIB * MIB);
    for (size_t i = 0; intact && i < (size_t)SAMPLE_MIB * MIB; i++)
        intact = copy[i] == PATTERN;
    _exit(!intact || write(socket, "", 1) != 1);
}

static bool try_suspend(struct error *said)
{
    int ends[2] = {-1, -1};
    pid_t pid = socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 ? fork() : -1;
    if (pid == 0)
        be_suspended(ends[1]);
    AUTO_CLOSE int socket = ends[0];
    fd_close(&ends[1]);
    struct checkpointer driver;
    char byte;
    if (pid < 0 || read(socket, &byte, 1) != 1)
        return error_set(said, "a process could not get GPU memory to try it with");
    if (!checkpointer_open(&driver, said))
        return false;
    if (!checkpoint_applies(&driver, pid))
        return error_set(said, "the driver will not checkpoint a process here");
    if (!checkpoint_move(&driver, pid, CHECKPOINT_ON_HOST, false, said) ||
        !checkpoint_move(&driver, pid, CHECKPOINT_RUNNING, false, said))
        return false;
    bool intact = send(socket, "", 1, MSG_NOSIGNAL) == 1 && read(socket, &byte, 1) == 1;
    error_set(said, "a process's GPU memory went to the host and came back %s",
              intact ? "intact" : "unusable");
    return intact;
}

/* CUDA silently runs without MPS if no server answers, so ask the server for its clients. */
static bool try_mps(struct error *said)
{
    CUdeviceptr address = 0;
    if (!fill_memory(&address, said))
        return false;
    AUTO(strings) env = {0};
    AUTO(strings) servers = {0};
    AUTO(strings) clients = {0};
    strings_add_all(&env, environ);
    AUTO_FREE char *answer =
        getenv(MPS_PIPE_VARIABLE) ? mps_command(&env, "get_server_list") : NULL;
    mps_read_pids(or_empty(answer), &servers);
    FOR_EACH(server, &servers) {
        AUTO_FREE char *list = mps_command(&env, "get_client_list %s", *server);
        mps_read_pids(or_empty(list), &clients);
    }
    error_set(said, "a job with --mps ran %s", clients.count ? "under MPS" : "without it");
    return clients.count;
}

bool trial_run(const char *name)
{
    static const struct {
        const char *name;
        bool (*run)(struct error *said);
    } trials[] = {{"fence", try_fence},
                  {"cap", try_cap},
                  {"watchdog", try_watchdog},
                  {"suspend", try_suspend},
                  {"mps", try_mps}};
    for (size_t i = 0; i < COUNT(trials); i++) {
        if (!text_equal(trials[i].name, name))
            continue;
        AUTO(error) said = {0};
        bool passed = dlopen(CUDA_LIBRARY, RTLD_NOW)
                          ? trials[i].run(&said)
                          : error_set(&said, "there is no " CUDA_LIBRARY);
        printf("\n" TRIAL_PREFIX "%s %s\n", passed ? "ok" : "no", said.message);
        return true;
    }
    return false;
}
