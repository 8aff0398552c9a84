#include "cluster/ssh/host_report.h"

const struct field host_question_fields[] = {
    FIELD(1, host_question, name),
    FIELD(2, host_question, withdraw),
    FIELD(3, host_question, cancels),
    {0},
};

static const struct field slots_fields[] = {
    FIELD(1, host_slots, total),
    FIELD(2, host_slots, free),
    FIELD(3, host_slots, refusal),
    {0},
};

const struct field host_report_fields[] = {
    FIELD(1, host_report, queue),
    FIELD(2, host_report, problem),
    LIST_FIELD(3, host_report, kinds, slots_fields),
    FIELD(4, host_report, queued),
    FIELD(5, host_report, missing),
    {0},
};

void host_question_free(struct host_question *question)
{
    pack_release(host_question_fields, question);
}

void host_report_free(struct host_report *report)
{
    pack_release(host_report_fields, report);
}

struct host_slots host_report_slots(const struct host_report *report, int64_t kind)
{
    bool known = !report->problem && kind >= 0 && (size_t)kind < report->kinds.count;
    return known ? report->kinds.items[kind] : (struct host_slots){0};
}
