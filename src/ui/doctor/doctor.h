/* What this machine supports, found by trying it. Whatever might hang is tried in a child. */
#pragma once

#include "node/machine/machine.h"

enum check_result {
    WORKS,
    NOT_TRIED,
    LIMITED, /* jobs run, with less than all that gpulot can do */
    BROKEN,  /* jobs do not run, or a promise does not hold */
};

const char *check_result_name(enum check_result verdict);

struct finding {
    const char *topic;
    enum check_result verdict;
    char *text;
    char *remedy; /* NULL only where nothing is amiss */
};

struct checkup {
    int64_t patience_ms; /* for each thing that is tried; the caller sets it */
    struct {
        LIST(struct finding);
    } findings;
    struct machine machine;
    bool has_settings, has_home, has_cuda;
    int64_t cuda_indexes[MOST_GPUS]; /* of each GPU in the machine's sample, or -1 */
    card_set cards;                  /* those that jobs from here may have */
    enum scheduler owner;            /* of the GPUs, if they are not gpulot's to hand out */
};

void checkup_run(struct checkup *checkup);
int64_t checkup_count(const struct checkup *checkup, enum check_result verdict);
/* What gpulot does with a GPU of the sample, in a word or two. */
const char *checkup_use_of(const struct checkup *checkup, size_t gpu);
void checkup_free(struct checkup *checkup);
