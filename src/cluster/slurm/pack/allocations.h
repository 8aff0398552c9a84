/* What Slurm says of a round's allocations. All were submitted before the round was published, so
 * one that Slurm does not list has ended and been forgotten. */
#pragma once

#include "cluster/slurm/pack/round.h"

enum phase {
    ALLOCATION_WAITING,
    ALLOCATION_RUNNING, /* or in a state that we do not know, and so may be */
    ALLOCATION_ENDING,  /* its processes may still be there */
    ALLOCATION_ENDED,
};

struct allocations_entry {
    int64_t job, restarts;
    enum phase phase;
    int64_t seconds_left; /* -1 for no limit */
    char *state, *node, *reason;
};

struct allocations {
    LIST(struct allocations_entry);
};

/* Replaces `roster`. No answer is an error, never an empty list. */
bool allocations_ask(struct allocations *allocations, const struct round *round, struct error *err);
bool allocations_parse(struct allocations *allocations, const char *squeue_output,
                       struct error *err);
void allocations_free(struct allocations *allocations);

const struct allocations_entry *allocations_find(const struct allocations *allocations,
                                                 int64_t job);
/* How many have not ended. */
int64_t allocations_live(const struct allocations *allocations);

/* An owner is one run of an allocation, "JOB.RESTARTS": Slurm keeps the id when it requeues. */
char *owner_name(int64_t job, int64_t restarts);
enum phase owner_phase(const struct allocations *allocations, const char *owner);

/* Cancels the round's allocations, or only those that have not started. */
void allocations_cancel(const struct round *round, bool only_waiting);

/* Unsets the variables with which users filter or redirect Slurm's commands: an allocation that
 * they hid would pass for one that has ended. */
void forget_slurm_preferences(void);
