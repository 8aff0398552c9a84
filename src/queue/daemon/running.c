#include "queue/daemon/running.h"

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
