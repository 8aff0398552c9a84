#include "ui/doctor/checkup.h"

const char *check_result_name(enum check_result result)
{
    static const char *const names[] = {
        [WORKS] = "ok", [NOT_TRIED] = "untried", [LIMITED] = "limited", [BROKEN] = "problem"};
    return names[result];
}

void add_finding(struct checkup *checkup, const char *topic, enum check_result result,
                 const char *fix, const char *pattern, ...)
{
    *LIST_ADD(&checkup->findings) =
        (struct finding){topic, result, FORMAT_ARGUMENTS(pattern), text_copy(fix)};
}

int64_t checkup_count(const struct checkup *checkup, enum check_result result)
{
    int64_t count = 0;
    FOR_EACH(finding, &checkup->findings)
        count += finding->result == result;
    return count;
}

void checkup_free(struct checkup *checkup)
{
    FOR_EACH(finding, &checkup->findings) {
        free(finding->text);
        free(finding->fix);
    }
    free(checkup->findings.items);
    machine_free(&checkup->machine);
}
