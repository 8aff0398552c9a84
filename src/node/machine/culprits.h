/* Explains why the driver refused an allocation that fitted the job's lot, by finding the culprits:
 * the other jobs and processes that had filled the card. */
#pragma once

#include "base/process.h"
#include "core/job/card_full.h"
#include "nvidia/gpu.h"

/* The failed allocation, and where to look for its cause. */
struct failed_allocation {
    const char *uuid;
    const char *node; /* the card's device node, which has its ledger */
    int64_t asked_mib;
    int64_t held_mib; /* by the job, according to its count file */
    int64_t free_mib; /* on the card, or UNKNOWN_MIB */
    int64_t lot_mib;  /* 0 for a whole card */
    int64_t at_us;
    struct process job;   /* its first process: the pid and the start time */
    struct processes own; /* the job's processes in the sample; only their pids are read */
    /* Optional lookups: a keeper's job id, and a Slurm job's lot in MiB. They return 0 if
     * unknown. */
    int64_t (*job_of_keeper)(const void *context, pid_t keeper);
    int64_t (*lot_of_slurm_job)(const void *context, int64_t job_id);
    const void *context;
};

/* Whether to wait for a later sample than this one before calling culprits_find(). */
bool culprits_await_sample(const struct failed_allocation *failed, const struct sample *sample);

/* Fills `full` and returns true if the card was full although the job was within its lot. Culprits
 * are named only from a sample that was taken after the failure. */
bool culprits_find(const struct failed_allocation *failed, const struct sample *sample,
                   struct card_full *full);

/* Another user of the card that has more than it claimed. */
struct suspect {
    struct culprit culprit;
    bool started_after_job; /* a process that started after the job did */
};

struct suspects {
    LIST(struct suspect);
};

/* Puts in `full` the fewest suspects that explain `shortfall_mib`. It prefers jobs that exceed
 * their lots, then processes that started after the job, and last older processes. `unseen_mib` is
 * memory whose owner we cannot see. If that alone could be the cause, a process is named only if it
 * is newer than the job and uses more than that. Sorts `suspects`. */
void culprits_choose(struct suspects *suspects, int64_t shortfall_mib, int64_t unseen_mib,
                     struct card_full *full);
