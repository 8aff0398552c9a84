/* The keeper's side of cap/use.h. */
#include "node/watchdog/watchdog.h"

#include "cap/count.h"

void watchdog_track_use(struct watchdog *watchdog)
{
    watchdog->count->file->tracks_use = 1;
}

bool watchdog_take_use(struct watchdog *watchdog)
{
    return atomic_exchange(&watchdog->count->file->used, 0);
}

bool watchdog_set_parked(struct watchdog *watchdog)
{
    struct count_file *file = watchdog->count->file;
    file->is_parked = 1;
    bool is_used = file->used;
    if (is_used)
        file->is_parked = 0;
    return !is_used;
}

void watchdog_clear_parked(struct watchdog *watchdog)
{
    watchdog->count->file->is_parked = 0;
}
