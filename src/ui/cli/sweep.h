/* The --param and --params options of submit. */
#pragma once

#include "core/sweep/grid.h"
#include "queue/client/submission.h"
#include "ui/cli/command.h"

struct sweep {
    struct param_grid grid;
    char *usage;   /* the command, and the small files that it names */
    char *command; /* the first job's, as it was given; NULL until a job is added */
    struct strings notes;
    bool shares_a_log;
    bool used[MOST_PARAMS]; /* for each of the grid's names, whether some job refers to it */
};

/* Reads the options, and their files, into a zeroed `sweep`. Without any, it has one point. */
bool sweep_read(struct sweep *sweep, const struct arguments *arguments, struct error *err);
/* Fails if that many jobs for each point, times the tasks of `array`, are more than one submit
 * takes. `array` may be NULL. */
bool sweep_check_size(const struct sweep *sweep, int64_t jobs, const char *array,
                      struct error *err);
/* Like submission_add(), but adds a copy of `spec` for each point, with its values filled in. */
bool sweep_add(struct sweep *sweep, struct submission *submission, struct job_spec *spec,
               struct error *err);
/* Call it once all jobs are added. It prints the notes, and one for each parameter that no job
 * refers to, but fails if that is because of a difference in case. */
bool sweep_check_unused(const struct sweep *sweep, bool for_scripts, struct error *err);
void sweep_free(struct sweep *sweep);
