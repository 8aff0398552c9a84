/* Why the driver refused a job memory although its lot had room: who held the card's memory. */
#pragma once

#include "base/serialize.h"

enum {
    MOST_CULPRITS = 3
};

/* The numbers are in the store. */
enum culprit_kind {
    NO_CULPRIT = 0,
    CULPRIT_JOB = 1,       /* a job or other claim that exceeds its lot */
    CULPRIT_SLURM_JOB = 2, /* a Slurm job that exceeds its share */
    CULPRIT_PROCESS = 3,   /* a process outside gpulot */
};

/* It holds only what every user of the machine may see, so no command or path. */
struct culprit {
    int64_t kind;
    int64_t job_id; /* 0 if it has none, or if it is another user's and not Slurm's */
    int64_t pid;    /* of a job, its largest process on the card, or else its keeper */
    int64_t uid;
    int64_t used_mib;
    int64_t lot_mib; /* 0 for a process */
};

struct card_full {
    int64_t needed_mib; /* the total that the job needed; 0 if it was never refused */
    int64_t gpu;        /* the card's index */
    struct culprit culprits[MOST_CULPRITS]; /* those that were seen; NO_CULPRIT after the last */
};

extern const struct field card_full_fields[];

/* Such as "job 7 of ann (pid 4012) had 6 GiB in a lot of 2 GiB". NULL if none was seen. */
char *card_full_culprits(const struct card_full *full);
/* The full explanation, to follow a job's name: "was refused GPU memory by the driver ...". */
char *card_full_describe(const struct card_full *full);
