/* The tasks that earlier rounds ran with success, which a new round leaves out. */
#pragma once

#include "cluster/slurm/pack/round.h"

struct done_tasks {
    LIST(uint64_t); /* sorted hashes */
};
DEFINE_LIST_FREE(done_tasks);

/* Reads the results of every round in the pack's directory. */
bool done_tasks_read(struct done_tasks *done, const char *pack, struct error *err);
/* Whether a task with this key has succeeded, with the same values for the options that decide
 * what a script computes. Options such as the time limit and the memory may differ. */
bool done_tasks_contain(const struct done_tasks *done, const struct task *task,
                        const struct job_spec *spec);
