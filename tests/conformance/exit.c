/* What a forked child can do, and when the memory of a dead process becomes free. */

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "probe.h"

enum {
    SETTLE_US = 500000,  /* several times what freeing takes */
    ORPHAN_SECONDS = 60, /* in case the probe itself is killed */
};

/* In shared memory. */
static pid_t *forked_child;
static int64_t *used_without_piece_mib;

static void child_after_init(void)
{
    open_context();
    pid_t child = fork();
    if (child == 0) {
        answer("fork.cuda_init_in_child", "result %d", CU(cuInit, 0));
        answer("fork.allocation_in_child", "result %d",
               CU(cuMemAlloc_v2, &(CUdeviceptr){0}, BYTES(1)));
        _exit(EXIT_SUCCESS);
    }
    if (child < 0 || waitpid(child, NULL, 0) < 0)
        untried("cannot fork");
}

static void hold_piece(void)
{
    open_context();
    allocate_piece();
}

static void leave_forked_child(void)
{
    pid_t child = fork();
    if (child == 0) {
        sleep(ORPHAN_SECONDS);
        _exit(EXIT_SUCCESS);
    }
    if (child < 0)
        untried("cannot fork");
    *forked_child = child;
}

static void hold_piece_and_fork(void)
{
    hold_piece();
    leave_forked_child();
}

static void hold_managed_piece_and_fork(void)
{
    CUdeviceptr address = 0;
    open_context();
    need_room_for_managed_memory();
    *used_without_piece_mib = card_used_mib();
    NEED_CU(cuMemAllocManaged, &address, BYTES(PIECE_MIB), CU_MEM_ATTACH_GLOBAL);
    write_piece(address);
    leave_forked_child();
}

static void hold_piece_and_run_program(void)
{
    int started[2];
    hold_piece();
    pid_t child = pipe2(started, O_CLOEXEC) == 0 ? fork() : -1;
    if (child == 0) {
        execlp("sleep", "sleep", "60", NULL);
        _exit(EXIT_FAILURE);
    }
    /* The pipe closes when the child has called exec. */
    if (child < 0 || close(started[1]) < 0 || read(started[0], &(char){0}, 1) != 0)
        untried("cannot fork");
}

/* Kills a process that `prepare` has given memory. Returns the card's use just before. */
static int64_t kill_holder(void (*prepare)(void), pid_t *holder)
{
    *holder = helper_pid(start_helper(prepare, NULL));
    int64_t used_mib = card_used_mib();
    kill_and_reap(*holder);
    return used_mib;
}

static void answer_freed(const char *name, int64_t used_before_mib)
{
    answer_yes_no(name, used_before_mib - card_used_mib() >= PIECE_MIB);
}

static void killed_alone(void)
{
    answer_freed("death.freed_when_reaped", kill_holder(hold_piece, &(pid_t){0}));
}

/* The orphan becomes our child, so that we can kill and reap it. */
static void expect_orphan(void)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    forked_child = shared_memory(sizeof *forked_child);
    used_without_piece_mib = shared_memory(sizeof *used_without_piece_mib);
}

static void killed_with_forked_child(void)
{
    expect_orphan();
    pid_t holder;
    int64_t used_mib = kill_holder(hold_piece_and_fork, &holder);
    pause_us(SETTLE_US);
    answer_freed("death.freed_while_forked_child_lives", used_mib);
    answer("death.listed_while_forked_child_lives", "%s",
           process_used_mib(holder) >= 0          ? "under the dead process"
           : process_used_mib(*forked_child) >= 0 ? "under the child"
                                                  : "under neither");
    kill_and_reap(*forked_child);
    pause_us(SETTLE_US);
    answer_freed("death.freed_after_forked_child", used_mib);
}

/* Unlike _exit, this runs the driver's own exit handlers. */
static int exit_normally(void)
{
    exit(EXIT_SUCCESS);
}

static void exited_with_forked_child(void)
{
    expect_orphan();
    struct helper *holder = start_helper(hold_piece_and_fork, exit_normally);
    int64_t used_mib = card_used_mib();
    tell_helper(holder);
    waitpid(helper_pid(holder), NULL, 0);
    pause_us(SETTLE_US);
    answer_freed("death.freed_by_exit_while_forked_child_lives", used_mib);
}

static void killed_with_managed_memory(void)
{
    expect_orphan();
    kill_holder(hold_managed_piece_and_fork, &(pid_t){0});
    pause_us(SETTLE_US);
    answer_yes_no("death.managed_freed_while_forked_child_lives",
                  card_used_mib() - *used_without_piece_mib < PIECE_MIB / 2);
}

static void killed_with_child_after_exec(void)
{
    int64_t used_mib = kill_holder(hold_piece_and_run_program, &(pid_t){0});
    pause_us(SETTLE_US);
    answer_freed("death.freed_while_child_lives_after_exec", used_mib);
}

const struct experiment exit_experiments[] = {
    {child_after_init, {"fork.cuda_init_in_child", "fork.allocation_in_child"}},
    {killed_alone, {"death.freed_when_reaped"}},
    {killed_with_forked_child,
     {"death.freed_while_forked_child_lives", "death.listed_while_forked_child_lives",
      "death.freed_after_forked_child"}},
    {exited_with_forked_child, {"death.freed_by_exit_while_forked_child_lives"}},
    {killed_with_managed_memory, {"death.managed_freed_while_forked_child_lives"}},
    {killed_with_child_after_exec, {"death.freed_while_child_lives_after_exec"}},
    {0},
};
