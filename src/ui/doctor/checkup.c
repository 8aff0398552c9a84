#include "ui/doctor/checkup.h"

const char *check_result_name(enum check_result verdict)
{
    static const char *const names[] = {
        [WORKS] = "ok", [NOT_TRIED] = "untried", [LIMITED] = "limited", [BROKEN] = "problem"};
    return names[verdict];
}

void note(struct checkup *checkup, const char *topic, enum check_result verdict, const char *remedy,
          const char *pattern, ...)
{
    *LIST_ADD(&checkup->findings) =
        (struct finding){topic, verdict, FORMAT_ARGUMENTS(pattern), text_copy(remedy)};
}

int64_t checkup_count(const struct checkup *checkup, enum check_result verdict)
{
    int64_t count = 0;
    FOR_EACH(finding, &checkup->findings)
        count += finding->verdict == verdict;
    return count;
}

void checkup_free(struct checkup *checkup)
{
    FOR_EACH(finding, &checkup->findings) {
        free(finding->text);
        free(finding->remedy);
    }
    free(checkup->findings.items);
    machine_free(&checkup->machine);
}
