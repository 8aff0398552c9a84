/* The directory that the keepers of one job share. It belongs to the job's user, inside one that
 * only slurmd's user can write to. Each keeper holds a shared lock on it, and a directory that
 * nobody holds is removed by the next keeper to come or go. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

#define JOB_DIRECTORY_PREFIX "gpulot-job-"

/* Creates the outer directory, checks that only slurmd's user can write to it, and returns its path
 * or NULL. `chosen` is NULL for the default. */
char *job_directory_root(const char *chosen, struct error *err);
/* Creates the job's directory for that user, and locks it. Returns the descriptor that holds the
 * lock, or -1. */
int job_directory_enter(const char *path, uid_t uid, gid_t gid, struct error *err);
/* Removes the directories that no keeper holds. */
void job_directory_sweep(const char *root_dir);

/* Lets the keepers of other users' jobs read this job's lot, until the returned descriptor is
 * closed. The lot is the length of a lock on the outer directory. Returns -1 if it cannot be
 * opened. */
int job_directory_publish_lot(const char *root_dir, int64_t job_id, int64_t lot_mib);
/* The lot that another job has published, in MiB, or 0. */
int64_t job_directory_published_lot(const char *root_dir, int64_t job_id);
