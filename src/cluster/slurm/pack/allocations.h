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

struct roster_entry {
    int64_t job, restarts;
    enum phase phase;
    int64_t seconds_left; /* -1 for no limit */
    char *state, *node, *reason;
};

struct roster {
    LIST(struct roster_entry);
};

/* Replaces `roster`. No answer is an error, never an empty list. */
bool roster_ask(struct roster *roster, const struct round *round, struct error *err);
bool roster_parse(struct roster *roster, const char *squeue_output, struct error *err);
void roster_free(struct roster *roster);

const struct roster_entry *roster_find(const struct roster *roster, int64_t job);
/* How many have not ended. */
int64_t roster_live(const struct roster *roster);

/* An owner is one run of an allocation, "JOB.RESTARTS": Slurm keeps the id when it requeues. */
char *owner_name(int64_t job, int64_t restarts);
enum phase owner_phase(const struct roster *roster, const char *owner);

/* Cancels the round's allocations, or only those that have not started. */
void roster_cancel(const struct round *round, bool only_waiting);

/* Unsets the variables with which users filter or redirect Slurm's commands: an allocation that
 * they hid would pass for one that has ended. */
void forget_slurm_preferences(void);
