#include "nvidia/checkpoint.h"

#include "base/file.h"
#include "nvidia/call.h"
#include "nvidia/cuda.h"

enum {
    FIRST_VERSION = 12080,
    /* Locking waits for the work on the GPU, which may wait for a process that is locked already.
     */
    LOCK_TIMEOUT_MS = 10000,
};

#define CUDA(name, ...) CALL(checkpointer->library, CUDA_ERROR_NOT_SUPPORTED, name, __VA_ARGS__)

static const char *name_of(const struct checkpointer *checkpointer, CUresult result)
{
    const char *name = NULL;
    CUDA(cuGetErrorName, result, &name);
    return name ? name : "an unknown error";
}

bool checkpointer_open(struct checkpointer *checkpointer, struct error *err)
{
    checkpointer->library = dlopen(CUDA_LIBRARY, RTLD_NOW);
    if (!checkpointer->library)
        return error_set(err, "NVIDIA's driver is not installed (there is no " CUDA_LIBRARY ")");
    int version = 0;
    CUDA(cuDriverGetVersion, &version);
    if (version < FIRST_VERSION || !dlsym(checkpointer->library, "cuCheckpointProcessLock"))
        return error_set(err,
                         "it takes driver " FIRST_CHECKPOINT_DRIVER_TEXT
                         " (CUDA 12.8) or later, and this has CUDA %d.%d",
                         version / 1000, version % 1000 / 10);
    /* Without persistence mode, a restore needs it. */
    CUresult result = CUDA(cuInit, 0);
    return !result || error_set(err, "CUDA does not start: %s", name_of(checkpointer, result));
}

bool checkpoint_may_apply(pid_t pid)
{
    AUTO_FREE char *path = text_format("/proc/%d/maps", pid);
    AUTO(buffer) maps = {0};
    AUTO(error) ignored = {0};
    return !file_read(path, INT32_MAX, &maps, &ignored) ||
           strstr(or_empty(maps.data), "/libcuda.so");
}

bool checkpoint_applies(const struct checkpointer *checkpointer, pid_t pid)
{
    return CUDA(cuCheckpointProcessGetRestoreThreadId, pid, &(int){0}) == CUDA_SUCCESS;
}

/* Makes one driver call towards `goal`, updates `*stage`, and names the step in `*verb`. */
static CUresult step(const struct checkpointer *checkpointer, pid_t pid,
                     enum checkpoint_stage *stage, enum checkpoint_stage goal, const char **verb)
{
    enum checkpoint_stage from = *stage;
    *stage = from == CHECKPOINT_LOCKED ? goal : CHECKPOINT_LOCKED;
    if (from == CHECKPOINT_RUNNING) {
        *verb = "lock";
        return CUDA(cuCheckpointProcessLock, pid, &(CUcheckpointLockArgs){LOCK_TIMEOUT_MS});
    }
    if (from == CHECKPOINT_ON_HOST) {
        *verb = "restore";
        return CUDA(cuCheckpointProcessRestore, pid, NULL);
    }
    *verb = goal == CHECKPOINT_ON_HOST ? "checkpoint" : "unlock";
    return goal == CHECKPOINT_ON_HOST ? CUDA(cuCheckpointProcessCheckpoint, pid, NULL)
                                      : CUDA(cuCheckpointProcessUnlock, pid, NULL);
}

bool checkpoint_move(const struct checkpointer *checkpointer, pid_t pid, enum checkpoint_stage goal,
                     bool halfway, struct error *err)
{
    CUprocessState state = CU_PROCESS_STATE_FAILED;
    const char *verb = "reach";
    CUresult result = CUDA(cuCheckpointProcessGetState, pid, &state);
    if (!result && state == CU_PROCESS_STATE_FAILED)
        return error_set(err, "the driver has given process %d up", pid);
    enum checkpoint_stage stage = state == CU_PROCESS_STATE_RUNNING  ? CHECKPOINT_RUNNING
                                  : state == CU_PROCESS_STATE_LOCKED ? CHECKPOINT_LOCKED
                                                                     : CHECKPOINT_ON_HOST;
    while (!result && stage != goal && !(halfway && stage == CHECKPOINT_LOCKED))
        result = step(checkpointer, pid, &stage, goal, &verb);
    if (result == CUDA_ERROR_NOT_READY)
        return error_set(err, "process %d did not finish its work on the GPU within %d s", pid,
                         LOCK_TIMEOUT_MS / 1000);
    return !result || error_set(err, "the driver cannot %s process %d: %s", verb, pid,
                                name_of(checkpointer, result));
}
