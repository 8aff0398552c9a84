/* The directory that the keepers of one job share. It belongs to the job's user, inside one that
 * only slurmd's user can write to. Each keeper holds a shared lock on it, and a directory that
 * nobody holds is removed by the next keeper to come or go. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

#define JOB_DIRECTORY_PREFIX "gpulot-job-"

/* Makes and checks the outer directory. `chosen` is NULL for the default. */
char *job_directory_root(const char *chosen, struct error *err);
/* Returns the descriptor that holds the lock, or -1. */
int job_directory_enter(const char *path, uid_t uid, gid_t gid, struct error *err);
void job_directory_sweep(const char *root_dir);

/* Lets the keepers of other users' jobs read this job's lot, until the returned descriptor is
 * closed. The lot is the length of a lock on the outer directory. Returns -1 if it cannot be
 * opened. */
int job_directory_publish_lot(const char *root_dir, int64_t job_id, int64_t lot_mib);
/* 0 if the job has published none. */
int64_t job_directory_published_lot(const char *root_dir, int64_t job_id);
