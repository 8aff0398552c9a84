#include "core/job/suspension.h"

const struct field suspension_fields[] = {
    FIELD(1, suspension, phase),
    FIELD(2, suspension, last_handled),
    FIELD(3, suspension, last_failed),
    FIELD(4, suspension, problem),
    FIELD(5, suspension, lot_mib),
    FIELD(6, suspension, since_ms),
    FIELD(7, suspension, earlier_ms),
    FIELD(8, suspension, is_fatal),
    {0},
};

int64_t suspension_total_ms(const struct suspension *suspension, int64_t now_ms)
{
    return suspension->earlier_ms +
           (suspension_is_on(suspension) ? larger(now_ms - suspension->since_ms, 0) : 0);
}
