/* The planner's part in suspending: who makes way for a waiting job, and who comes back when.
 *
 * A suspended job waits in its owner's order, by its priority, and before jobs that have not begun.
 * Each user has one preemption under way at a time, and none of that user's jobs comes back during
 * it. Others do not wait for it, since a move can take minutes and a keeper can be stopped. */
#pragma once

#include "node/machine/waitlist.h"
#include "queue/daemon/suspend.h"

struct waiter {
    int64_t job, owner, priority;
};

/* For one pass. */
struct resume_list {
    const struct waitlist *waitlist;
    struct error *trouble; /* set if a request cannot be written */
    /* The caller sets those two, and zeroes the rest. */
    LIST(struct waiter); /* the highest priority first; one that has had its turn has no job */
    bool any;
    bool is_claiming; /* a keeper has been told of room, so our place in the line is still needed */
    bool forbids_preemption;
};

/* Before anything else is placed in `room`. */
void resume_list_begin(struct queue *queue, struct room *room, struct resume_list *resume_list);
void resume_list_free(struct resume_list *resume_list);
bool any_job_is_to_resume(const struct queue *queue);
/* The next that goes before the head of `lane`, or with NULL any next. */
bool resume_list_next(struct queue *queue, struct resume_list *resume_list, const struct room *room,
                      const struct lane *lane, struct waiter *next);
/* Has its keeper claim the lot that the planner has placed in `room`, unless it is too soon. */
void resume_job(struct queue *queue, const struct resume_list *resume_list, const struct room *room,
                struct attempt *attempt);

/* Has jobs suspended if that lets `demand` fit. While they leave, it narrows `demand` to their
 * cards, so that its reservation keeps their room for it. */
void preempt_for(struct queue *queue, const struct resume_list *resume_list, struct room *room,
                 const struct waiter *waiter, struct demand *demand);
