/* A script's scratch directory. SLURM_TMPDIR names one that is the script's own, inside the site's
 * SLURM_TMPDIR or TMPDIR where there is one. TMPDIR names such a directory too, unless the user has
 * chosen a TMPDIR outside any Slurm allocation.
 *
 * Its name is random, and is in the launch before the directory exists. So whoever has the record
 * can remove what a killed keeper left, and nothing else. */
#pragma once

#include "node/keeper/launch.h"

/* The directories that were made for one job. Either is NULL if it was not. */
struct scratch {
    char *slurm_tmpdir, *tmpdir;
};

/* Makes the directories, if the launch has a name for them. Fills a zeroed `scratch`. */
bool scratch_make(struct scratch *scratch, const struct launch *launch, struct error *err);
/* Names them in the job's `env`, except where the job's --export gave the variable a value. */
void scratch_export(const struct scratch *scratch, const struct launch *launch,
                    struct strings *env);
/* Removes the directories that scratch_make() made, and zeroes `scratch`. */
void scratch_remove(struct scratch *scratch);

/* Removes those of a job whose keeper and processes are gone. The caller must be the job's user. */
void scratch_remove_abandoned(const struct launch *launch);

/* If TMPDIR is in a job's scratch directory, puts back the directory that holds that one. */
void scratch_leave(struct strings *env);
