/* Finds jobs in the queue by Slurm's names for jobs and states. */
#pragma once

#include "queue/client/client.h"

/* Each list that is not empty narrows the choice. */
struct choice {
    struct strings ids; /* "12" (and the rest of array 12), "12_3" or "12_[1-3,7]" */
    struct strings names;
    struct strings users; /* as uids */
    bool of_all_users;    /* with no ids and no users, the choice is otherwise of our own jobs */
    unsigned states;      /* a bit for each job_state; 0 for all */
    bool with_history;    /* each earlier attempt is a job too, listed before the job itself */
};

#define UNFINISHED_STATES ((1U << JOB_DONE) - 1)

/* Each adds a list with commas. */
bool choose_ids(struct choice *choice, const char *list, struct error *err);
bool choose_states(struct choice *choice, const char *list, struct error *err);
void choose_users(struct choice *choice, const char *list); /* NULL for ourselves */
void choice_free(struct choice *choice);

/* Fills `found->jobs`, in the order of their ids, and `found->ids` with those that the choice's ids
 * name, chosen or not. An id that names nothing is no error. */
bool jobs_find(struct client *client, const struct choice *choice, bool with_detail,
               struct answer *found, struct error *err);
/* Does `verb` to those of the jobs that it applied to when they were found, so that a job which one
 * verb restarts is not taken by the next. */
bool jobs_change(struct client *client, const struct answer *found, enum verb verb,
                 struct error *err);

const char *slurm_state_name(const struct job_view *job);
const char *slurm_state_code(const struct job_view *job);
