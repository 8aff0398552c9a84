/* The keeper's side of a lot that changes size. */

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cap/count.h"
#include "node/watchdog/watchdog.h"

void watchdog_let_grow(struct watchdog *watchdog, int64_t most_mib, int64_t shown_mib)
{
    watchdog->count->file->most_bytes = most_mib * COUNT_MIB;
    watchdog->count->file->shown_bytes = shown_mib * COUNT_MIB;
}

struct watchdog_need watchdog_need(const struct watchdog *watchdog)
{
    const struct count *count = watchdog->count;
    struct watchdog_need need = {0};
    count_sweep(count, COUNT_KEEPER);
    for (size_t gpu = 0; gpu < count->gpu_count; gpu++) {
        const struct count_gpu *figures = &count->file->gpus[gpu];
        struct count_usage usage = count_usage(count, gpu);
        int64_t held = count_bytes(figures, usage.held) + figures->stray_bytes, awaited = 0;
        need.has_allocated |= figures->stray_bytes > 0;
        /* Read after count_usage(), since a process clears `awaited` before it counts the memory as
         * held. */
        for (int slot = 0; slot < count_slots_used(count); slot++) {
            const struct count_holding *holding = count_holding(count, slot, gpu);
            int64_t bytes = holding->awaited;
            awaited = larger(awaited, bytes);
            need.is_asked |= bytes > 0;
            need.is_blocked |= bytes > 0 && holding->blocked;
            need.has_allocated |= holding->plain || holding->pooled || holding->managed;
        }
        need.mib = larger(need.mib, count_mib(held + awaited));
        need.pending_mib = larger(need.pending_mib, count_mib(usage.pending));
    }
    return need;
}

int64_t watchdog_resize(struct watchdog *watchdog, int64_t mib)
{
    const struct count *count = watchdog->count;
    /* A process publishes and then reads the lot, so either it sees this or we see its bytes. */
    count->file->lot_bytes = mib * COUNT_MIB;
    for (size_t gpu = 0; mib < watchdog->lot_mib && gpu < count->gpu_count; gpu++) {
        const struct count_gpu *figures = &count->file->gpus[gpu];
        struct count_usage usage = count_usage(count, gpu);
        int64_t taken = count_bytes(figures, usage.held) + figures->stray_bytes + usage.pending;
        mib = smaller(larger(mib, count_mib(taken)), watchdog->lot_mib);
    }
    count->file->lot_bytes = mib * COUNT_MIB;
    return watchdog->lot_mib = mib;
}

void watchdog_answer(struct watchdog *watchdog, bool refuse)
{
    struct count_file *file = watchdog->count->file;
    file->refusals += refuse;
    file->answers++;
    syscall(SYS_futex, &file->answers, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

int64_t watchdog_read_lot_mib(const char *path)
{
    struct count count;
    if (!count_open(&count, path))
        return 0;
    int64_t mib = count_mib(count.file->lot_bytes);
    count_close(&count);
    return mib;
}
