#include "ui/doctor/trial_jobs.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "core/job/units.h"
#include "nvidia/checkpoint.h"
#include "nvidia/client.h"
#include "nvidia/mps/control.h"
#include "nvidia/names.h"
#include "nvidia/query.h"

enum {
    MIB = 1 << 20,
    SAMPLE_MIB = 16,
    PATTERN = 0x5a,
};

static bool fill_memory(uint64_t *address, struct error *finding)
{
    return nvidia_client_fill((size_t)SAMPLE_MIB * MIB, PATTERN, address, finding);
}

/* Each trial writes its finding to the error struct, whether it passes or fails. */
static bool try_fence(struct error *finding)
{
    int count = 0;
    unsetenv(VISIBLE_GPUS_VARIABLE);
    if (!nvidia_client_count_gpus(&count, finding))
        return false;
    error_set(finding, "a job with one GPU that unsets " VISIBLE_GPUS_VARIABLE " sees %d", count);
    return count == 1;
}

static bool try_cap(struct error *finding)
{
    int64_t mib = 0;
    size_t total_bytes = 0;
    uint64_t address = 0;
    text_to_integer(or_empty(getenv("GPULOT_GPU_MEM")), 1, LARGEST_MIB, &mib);
    if (!fill_memory(&address, finding) || !nvidia_client_total_bytes(&total_bytes, finding))
        return false;
    bool refused = nvidia_client_is_refused((size_t)mib * MIB);
    error_set(finding, "a job in a lot of %s sees a card of %s, and is %s more",
              size_label(mib).text, size_label((int64_t)(total_bytes / MIB)).text,
              refused ? "refused" : "given");
    return refused && total_bytes / MIB == (size_t)mib;
}

static bool try_watchdog(struct error *finding)
{
    uint64_t address = 0;
    AUTO_FREE struct sample *sample = allocate(1, sizeof *sample);
    if (!fill_memory(&address, finding) || !nvidia_read_once(sample, finding))
        return false;
    bool found = false;
    FOR_EACH(process, &sample->processes)
        found |= process->pid == getpid() && process->mib >= SAMPLE_MIB;
    free(sample->processes.items);
    error_set(finding, found ? "NVML shows how much memory each process uses"
                             : "NVML does not show the memory of a job's processes, so a job that "
                               "bypasses the cap is not killed");
    return found;
}

/* The child to be suspended. It writes a byte once it has filled its GPU memory, waits for a byte,
 * and writes another if the memory is unchanged. */
static _Noreturn void run_suspend_target(int socket)
{
    struct error *finding = &(struct error){0};
    uint64_t address = 0;
    char byte = 0, *copy = allocate(SAMPLE_MIB, MIB);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    bool intact = fill_memory(&address, finding) && write(socket, "", 1) == 1 &&
                  read(socket, &byte, 1) == 1 &&
                  nvidia_client_read(address, (size_t)SAMPLE_MIB * MIB, copy, finding);
    for (size_t i = 0; intact && i < (size_t)SAMPLE_MIB * MIB; i++)
        intact = copy[i] == PATTERN;
    _exit(!intact || write(socket, "", 1) != 1);
}

static bool try_suspend(struct error *finding)
{
    int fds[2] = {-1, -1};
    pid_t pid = socketpair(AF_UNIX, SOCK_STREAM, 0, fds) == 0 ? fork() : -1;
    if (pid == 0)
        run_suspend_target(fds[1]);
    AUTO_CLOSE int socket = fds[0];
    fd_close(&fds[1]);
    struct checkpointer driver;
    char byte;
    if (pid < 0 || read(socket, &byte, 1) != 1)
        return error_set(finding, "a process could not get GPU memory to try it with");
    if (!checkpointer_open(&driver, finding))
        return false;
    if (!checkpoint_applies(&driver, pid))
        return error_set(finding, "the driver will not checkpoint a process here");
    if (!checkpoint_move(&driver, pid, CHECKPOINT_ON_HOST, false, finding) ||
        !checkpoint_move(&driver, pid, CHECKPOINT_RUNNING, false, finding))
        return false;
    bool intact = send(socket, "", 1, MSG_NOSIGNAL) == 1 && read(socket, &byte, 1) == 1;
    error_set(finding, "a process's GPU memory went to the host and came back %s",
              intact ? "intact" : "unusable");
    return intact;
}

/* CUDA silently runs without MPS if no server answers, so ask the server for its clients. */
static bool try_mps(struct error *finding)
{
    uint64_t address = 0;
    if (!fill_memory(&address, finding))
        return false;
    AUTO(strings) env = {0};
    strings_add_all(&env, environ);
    bool served = getenv(MPS_PIPE_VARIABLE) && mps_has_clients(&env);
    error_set(finding, "a job with --mps ran %s", served ? "under MPS" : "without it");
    return served;
}

bool trial_run(const char *name)
{
    static const struct {
        const char *name;
        bool (*run)(struct error *finding);
    } trials[] = {{"fence", try_fence},
                  {"cap", try_cap},
                  {"watchdog", try_watchdog},
                  {"suspend", try_suspend},
                  {"mps", try_mps}};
    for (size_t i = 0; i < COUNT(trials); i++) {
        if (!text_equal(trials[i].name, name))
            continue;
        AUTO(error) finding = {0};
        bool passed = trials[i].run(&finding);
        printf("\n" TRIAL_PREFIX "%s %s\n", passed ? "ok" : "no", finding.message);
        return true;
    }
    return false;
}
