/* What a host is asked, and what it reports. Both travel as files in the run's directory. */
#pragma once

#include "base/serialize.h"

#define REPORT_SUFFIX ".report"

enum {
    MOST_HOST_SLOTS = 256
};

struct host_question {
    char *name;              /* NULL for a host that gets no jobs in this run */
    struct strings withdraw; /* attempts to take out of its queue, unless they have begun */
    int64_t cancels;         /* end all the batch's jobs */
};

/* How many jobs of one kind a host runs at once. */
struct host_slots {
    int64_t total; /* with the host to themselves */
    int64_t free;  /* beside what runs there now */
    char *refusal; /* why it can never run one, or NULL */
};

struct host_report {
    char *queue;   /* NULL if the host could not be asked */
    char *problem; /* why it can be given no job, with the remedy; or NULL */
    struct {
        LIST(struct host_slots);
    } kinds;
    struct strings queued;  /* the attempts that wait for room there */
    struct strings missing; /* those that its queue should have, and has not */
};

extern const struct field host_question_fields[], host_report_fields[];

void host_question_free(struct host_question *question);
void host_report_free(struct host_report *report);

/* All zeros for a host that has a problem. */
struct host_slots host_report_slots(const struct host_report *report, int64_t kind);
