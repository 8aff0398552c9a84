/* The state of a round's allocations in Slurm. One that was submitted before Slurm was asked, and
 * that Slurm does not list, has ended. */
#pragma once

#include "cluster/slurm/pack/round.h"

enum phase {
    ALLOCATION_WAITING,
    ALLOCATION_RUNNING, /* also any state that we do not know */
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

/* Replaces `allocations` with what squeue lists. If squeue fails, that is an error. So is a list
 * that is seen to be incomplete: one that lacks `own_job`, the allocation that asks. From outside
 * the pack, `own_job` is 0, and an empty list is checked in other ways. */
bool allocations_query(struct allocations *allocations, const struct round *round, int64_t own_job,
                       struct error *err);
bool allocations_parse(struct allocations *allocations, const char *squeue_output,
                       struct error *err);
void allocations_free(struct allocations *allocations);

const struct allocations_entry *allocations_find(const struct allocations *allocations,
                                                 int64_t job);
/* How many have not ended. */
int64_t allocations_live(const struct allocations *allocations);

/* Why Slurm will not start a waiting allocation until somebody changes something, in plain words.
 * NULL if it only waits its turn. `*is_final` says that waiting will not help. */
const char *allocation_obstacle(const struct allocations_entry *entry, bool *is_final);

/* An owner is one run of an allocation, "JOB.RESTARTS": Slurm keeps the id when it requeues. */
char *owner_name(int64_t job, int64_t restarts);
enum phase owner_phase(const struct allocations *allocations, const char *owner);

/* Cancels the round's allocations, or only those that have not started. */
void allocations_cancel(const struct round *round, bool only_waiting);

/* Unsets each variable whose NAME=VALUE starts with one of the prefixes. */
void unset_variables(const char *const *prefixes, size_t count);
/* Unsets the variables with which users filter or redirect Slurm's commands, since an allocation
 * that they hid would look as if it had ended. */
void unset_slurm_user_variables(void);
