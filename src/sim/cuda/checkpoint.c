/* cuCheckpointProcess*: one process takes another's memory off the cards and puts it back.
 *
 *     running --lock--> locked --checkpoint--> checkpointed --restore--> locked --unlock--> running
 *
 * The real driver has a thread of the other process do the work, so nothing happens while that
 * process is stopped. */

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "sim/cuda/driver.h"

static bool is_stopped(int pid)
{
    char text[128];
    snprintf(text, sizeof text, "/proc/%d/stat", pid);
    FILE *file = fopen(text, "re");
    if (!file)
        return false;
    const char *after_name = fgets(text, sizeof text, file) ? strrchr(text, ')') : NULL;
    fclose(file);
    return after_name && strncmp(after_name, ") T", 3) == 0;
}

static bool has_fault(const char *name, int pid)
{
    char for_one[64];
    snprintf(for_one, sizeof for_one, "%s-%d", name, pid);
    return hardware_has_fault(name) || hardware_has_fault(for_one);
}

/* Finds the process's account. Waits while it is stopped, or has the fault `hang` (may be NULL). */
static CUresult find_process(int pid, const char *hang, int *account)
{
    if (!hardware_attach())
        return CUDA_ERROR_NOT_INITIALIZED;
    if (driver_version() < 12080)
        return CUDA_ERROR_NOT_SUPPORTED;
    if (pid <= 0)
        return CUDA_ERROR_INVALID_VALUE;
    if (kill(pid, 0) < 0)
        return errno == EPERM ? CUDA_ERROR_OPERATING_SYSTEM : CUDA_ERROR_INVALID_VALUE;
    while ((*account = account_of(pid)) >= 0 && (is_stopped(pid) || (hang && has_fault(hang, pid))))
        usleep(CHECKPOINT_POLL_US);
    return *account < 0 ? CUDA_ERROR_NOT_INITIALIZED : CUDA_SUCCESS;
}

/* Declares `account` and `target`, or returns unless the process is in that state. */
#define FIND_PROCESS(pid, hang, expected)                    \
    int account = -1;                                        \
    TRY(find_process(pid, hang, &account));                  \
    struct checkpoint *target = account_checkpoint(account); \
    if (target->state != (expected))                         \
    return CUDA_ERROR_ILLEGAL_STATE

CUresult cuCheckpointProcessGetRestoreThreadId(int pid, int *tid)
{
    if (!tid)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(find_process(pid, NULL, &(int){0}));
    *tid = pid;
    return CUDA_SUCCESS;
}

CUresult cuCheckpointProcessGetState(int pid, CUprocessState *state)
{
    int account = -1;
    if (!state)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(find_process(pid, NULL, &account));
    *state = account_checkpoint(account)->state;
    return CUDA_SUCCESS;
}

CUresult cuCheckpointProcessLock(int pid, CUcheckpointLockArgs *arguments)
{
    FIND_PROCESS(pid, NULL, CU_PROCESS_STATE_RUNNING);
    if (has_fault("lock-fails", pid))
        return CUDA_ERROR_NOT_READY;
    uint64_t timeout_us = arguments ? arguments->timeoutMs * UINT64_C(1000) : 0;
    target->state = CU_PROCESS_STATE_LOCKED;
    for (uint64_t waited_us = 0; target->busy && account_of(pid) == account;
         waited_us += CHECKPOINT_POLL_US) {
        if (timeout_us && waited_us >= timeout_us) {
            target->state = CU_PROCESS_STATE_RUNNING;
            return CUDA_ERROR_NOT_READY;
        }
        usleep(CHECKPOINT_POLL_US);
    }
    return CUDA_SUCCESS;
}

CUresult cuCheckpointProcessCheckpoint(int pid, CUcheckpointCheckpointArgs *arguments)
{
    (void)arguments;
    FIND_PROCESS(pid, "checkpoint-hangs", CU_PROCESS_STATE_LOCKED);
    if (has_fault("checkpoint-fails", pid))
        return CUDA_ERROR_OPERATING_SYSTEM;
    if (target->lacks_cards && driver_version() <= DRIVER_570_VERSION) {
        target->state = CU_PROCESS_STATE_FAILED;
        return CUDA_ERROR_NOT_PERMITTED;
    }
    bool moved = !target->has_exported && account_checkpoint_memory(account);
    target->state = moved ? CU_PROCESS_STATE_CHECKPOINTED : CU_PROCESS_STATE_FAILED;
    return moved ? CUDA_SUCCESS : CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuCheckpointProcessRestore(int pid, CUcheckpointRestoreArgs *arguments)
{
    (void)arguments;
    FIND_PROCESS(pid, "restore-hangs", CU_PROCESS_STATE_CHECKPOINTED);
    if (target->stuck || has_fault("restore-fails", pid))
        return CUDA_ERROR_OPERATING_SYSTEM;
    target->stuck = !account_restore_memory(account);
    if (target->stuck)
        return CUDA_ERROR_OUT_OF_MEMORY;
    target->state = CU_PROCESS_STATE_LOCKED;
    return CUDA_SUCCESS;
}

CUresult cuCheckpointProcessUnlock(int pid, CUcheckpointUnlockArgs *arguments)
{
    (void)arguments;
    FIND_PROCESS(pid, NULL, CU_PROCESS_STATE_LOCKED);
    target->state = CU_PROCESS_STATE_RUNNING;
    return CUDA_SUCCESS;
}

REGISTER_PROC(cuCheckpointProcessGetRestoreThreadId, cuCheckpointProcessGetRestoreThreadId, 12080);
REGISTER_PROC(cuCheckpointProcessGetState, cuCheckpointProcessGetState, 12080);
REGISTER_PROC(cuCheckpointProcessLock, cuCheckpointProcessLock, 12080);
REGISTER_PROC(cuCheckpointProcessCheckpoint, cuCheckpointProcessCheckpoint, 12080);
REGISTER_PROC(cuCheckpointProcessRestore, cuCheckpointProcessRestore, 12080);
REGISTER_PROC(cuCheckpointProcessUnlock, cuCheckpointProcessUnlock, 12080);
