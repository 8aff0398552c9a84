/* The lots that this process is in: its job's, and those of any jobs around that one. */
#pragma once

#include "cap/count.h"

struct lot {
    struct count count;
    const char *path;
    int slot;       /* ours, or -1 */
    uint64_t owner; /* what marks the slot as ours */
    _Atomic int64_t unanswered_us;
};

struct lots {
    struct lot *items; /* innermost first */
    int count;
};

/* Opens the count files on first use. One that cannot be opened is left to the watchdog. */
const struct lots *lots_open(void);

/* A short look at the innermost lot's count file, for a process that is in a job. It takes no lock
 * and leaves nothing open, so it is safe after vfork. False if no count file can be opened. */
struct count_view {
    struct count count;
    bool is_borrowed;
};

bool lots_view_innermost(struct count_view *view);
void lots_end_view(struct count_view *view);

/* The library's one mutex. It is never held across a call to the driver, or across a wait. */
void cap_lock(void);
void cap_unlock(void);

/* With the mutex held. Takes a slot if we have none, or have lost it; `*joined` says so. */
bool lot_join(struct lot *lot, bool *joined);
void lot_sweep(struct lot *lot);

/* Without the mutex. Lets the keeper get NVML ready while the driver starts. */
void lot_announce_cuda(struct lot *lot);
/* Without the mutex. Asks the keeper for a measurement and waits for it, briefly. */
void lot_measure(struct lot *lot);
/* Likewise, for a look at what this process awaits. False if the keeper is gone. */
bool lot_ask_for_room(struct lot *lot, int64_t patience_us);

int64_t cap_now_us(void);
