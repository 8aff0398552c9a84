#include "queue/daemon/running.h"

#include <errno.h>
#include <fcntl.h>

#include "base/file.h"
#include "node/keeper/orphans.h"

bool attempt_find_record(struct attempt *attempt)
{
    /* A prepared attempt has no keeper yet, and its descriptor is the one to hand over. */
    if (attempt->phase == PREPARED || file_exists(record_of(attempt)))
        return true;
    int fd = orphans_reopen_record(attempt->record_path);
    if (fd < 0 && !is_shortage(errno))
        fd = open(attempt->record_copy, O_RDONLY | O_CLOEXEC);
    attempt->record_is_gone = fd < 0 && !is_shortage(errno);
    if (fd < 0)
        return attempt->record_is_gone;
    attempt->record_fd = fd;
    attempt->record_link = text_format("/proc/self/fd/%d", fd);
    return true;
}

struct attempt *attempt_of(const struct attempts *attempts, int64_t job)
{
    FOR_EACH(attempt, attempts)
        if (attempt->job == job && attempt->phase != CONCLUDED)
            return attempt;
    return NULL;
}

int64_t attempts_in_array(const struct attempts *attempts, int64_t array_id)
{
    int64_t count = 0;
    FOR_EACH(attempt, attempts)
        count += attempt->array_id == array_id && attempt->phase != CONCLUDED;
    return count;
}
