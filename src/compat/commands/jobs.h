/* Finds jobs in the queue by Slurm's names for jobs and states. */
#pragma once

#include "queue/client/client.h"

/* Which jobs to select. A job must match every list that is not empty. */
struct selection {
    struct strings ids; /* "12" (and the rest of array 12), "12_3" or "12_[1-3,7]" */
    struct strings names;
    struct strings users; /* as uids */
    /* A job that named no partition, account or QOS would have a cluster's default one. That is
     * not known here, so it matches any. Every job is also in the partition "gpulot". */
    struct strings partitions, accounts, qos_names;
    struct strings hosts; /* only jobs that have started on one of these */
    bool of_all_users;    /* otherwise, with no ids and no users, select only our own jobs */
    unsigned states;      /* a bit for each job_state; 0 for all */
    bool tells_ending;    /* a job that is being ended is COMPLETING, and not RUNNING */
    bool with_history;    /* each earlier attempt is a job too, listed before the job itself */
};

/* Slurm's states that are not among gpulot's. */
enum {
    STATE_REQUEUED = JOB_STATE_COUNT, /* only an earlier attempt has it */
    STATE_COMPLETING,
    STATE_COUNT
};

#define UNFINISHED_STATES (((1U << JOB_DONE) - 1) | 1U << STATE_COMPLETING)

/* Each adds a comma-separated list to the selection. */
bool select_ids(struct selection *selection, const char *list, struct error *err);
/* The same, but an array's first task, which has the array's id, means only itself by that id. */
bool select_ids_or_own_task(struct selection *selection, const char *list, struct error *err);
bool select_states(struct selection *selection, const char *list, struct error *err);
void select_users(struct selection *selection, const char *list); /* NULL: the caller */
void selection_free(struct selection *selection);

/* Fills `found->jobs` with the matching jobs in id order, and `found->ids` with every job that the
 * given ids name, matching or not. An unknown id is not an error. */
bool jobs_find(struct client *client, const struct selection *selection, bool with_detail,
               struct answer *found, struct error *err);
/* Fills `found->jobs` with the first job that the ids name, with its script. Fails if there is
 * none. */
bool jobs_find_script(struct client *client, const struct selection *selection,
                      struct answer *found, struct error *err);
/* Applies the change to the found jobs that were eligible for it when they were found. So a job
 * that one call restarts is not affected by the next. */
bool jobs_change(struct client *client, const struct answer *found, enum verb verb,
                 struct error *err);

const char *slurm_state_name(const struct job_view *job);
const char *slurm_state_code(const struct job_view *job);
