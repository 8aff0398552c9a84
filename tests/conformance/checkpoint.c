/* cuCheckpointProcess*, on a process that the experiment has started. */

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "probe.h"

enum {
    PATTERN = 0x5a,
    BLOCKED_MS = 500,
    REPLY_LIMIT_MS = 5000,
};

static CUdeviceptr piece;
static pid_t target;

static void hold_pattern(void)
{
    open_context();
    piece = allocate_piece();
    NEED_CU(cuMemsetD8_v2, piece, PATTERN, BYTES(PIECE_MIB));
    NEED_CU(cuCtxSynchronize);
}

static void hold_managed_memory(void)
{
    open_context();
    NEED_CU(cuMemAllocManaged, &piece, BYTES(1), CU_MEM_ATTACH_GLOBAL);
}

static int read_last_byte(void)
{
    unsigned char byte = 0;
    return CU(cuMemcpyDtoH_v2, &byte, piece + BYTES(PIECE_MIB) - 1, 1) == CUDA_SUCCESS ? byte : -1;
}

/* An old driver is found out by the helper, since this process must not load it before it forks. */
static void need_checkpoints(void)
{
    need_cuda_version(12080);
}

static struct helper *start_target(void (*prepare)(void))
{
    start_helper(need_checkpoints, NULL);
    struct helper *helper = start_helper(prepare, read_last_byte);
    target = helper_pid(helper);
    return helper;
}

static void answer_step(const char *name, CUresult result)
{
    static const char *const states[] = {"running", "locked", "checkpointed", "failed"};
    CUprocessState state = 0;
    bool known =
        CU(cuCheckpointProcessGetState, target, &state) == CUDA_SUCCESS && state < COUNT(states);
    answer(name, "result %d, %s", result, known ? states[state] : "state unknown");
}

static CUresult lock_target(void)
{
    return CU(cuCheckpointProcessLock, target, &(CUcheckpointLockArgs){0});
}

static void out_and_back(void)
{
    struct helper *helper = start_target(hold_pattern);
    open_cuda();
    int64_t used_mib = card_used_mib();
    int byte = 0;
    answer_step("checkpoint.lock", lock_target());
    tell_helper(helper);
    answer_yes_no("checkpoint.locked_process_blocks", !helper_replies(helper, BLOCKED_MS, &byte));
    answer_step("checkpoint.checkpoint", CU(cuCheckpointProcessCheckpoint, target, NULL));
    answer_yes_no("checkpoint.memory_leaves_card", used_mib - card_used_mib() >= PIECE_MIB);
    answer_step("checkpoint.restore", CU(cuCheckpointProcessRestore, target, NULL));
    answer_step("checkpoint.unlock", CU(cuCheckpointProcessUnlock, target, NULL));
    tell_helper(helper);
    answer_yes_no("checkpoint.data_intact",
                  helper_replies(helper, REPLY_LIMIT_MS, &byte) && byte == PATTERN);
}

static void out_of_order(void)
{
    start_target(hold_pattern);
    open_cuda();
    answer_step("checkpoint.checkpoint_while_running",
                CU(cuCheckpointProcessCheckpoint, target, NULL));
    answer_step("checkpoint.unlock_while_running", CU(cuCheckpointProcessUnlock, target, NULL));
    need("cuCheckpointProcessLock", lock_target());
    answer_step("checkpoint.lock_while_locked", lock_target());
    answer_step("checkpoint.restore_while_locked", CU(cuCheckpointProcessRestore, target, NULL));
    NEED_CU(cuCheckpointProcessUnlock, target, NULL);
}

static int lock_when_told(void)
{
    return (int)lock_target();
}

static void stopped_process(void)
{
    start_target(hold_pattern);
    struct helper *locker = start_helper(open_cuda, lock_when_told);
    int result = 0;
    if (target <= 1 || kill(target, SIGSTOP) < 0 || waitpid(target, NULL, WUNTRACED) < 0)
        untried("cannot stop the process");
    tell_helper(locker);
    answer_yes_no("checkpoint.waits_for_stopped_process",
                  !helper_replies(locker, BLOCKED_MS, &result));
}

static void with_managed_memory(void)
{
    start_target(hold_managed_memory);
    open_cuda();
    need("cuCheckpointProcessLock", lock_target());
    answer_step("checkpoint.with_managed_memory", CU(cuCheckpointProcessCheckpoint, target, NULL));
}

const struct experiment checkpoint_experiments[] = {
    {out_and_back,
     {"checkpoint.lock", "checkpoint.locked_process_blocks", "checkpoint.checkpoint",
      "checkpoint.memory_leaves_card", "checkpoint.restore", "checkpoint.unlock",
      "checkpoint.data_intact"}},
    {out_of_order,
     {"checkpoint.checkpoint_while_running", "checkpoint.unlock_while_running",
      "checkpoint.lock_while_locked", "checkpoint.restore_while_locked"}},
    {stopped_process, {"checkpoint.waits_for_stopped_process"}},
    {with_managed_memory, {"checkpoint.with_managed_memory"}},
    {0},
};
