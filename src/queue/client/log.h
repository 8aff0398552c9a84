/* Opening a job's log, with the rights of the job's owner. */
#pragma once

#include "queue/protocol/protocol.h"

/* Whether the job has started to write its log. Before then, a file of that name may be an earlier
 * job's. */
static inline bool log_has_begun(const struct job_view *job)
{
    return job_is_under_way(job->state) ? job->outcome.job_pid : job->attempt;
}

/* NULL for another user's job. `errors` asks for the error log, where the job has one. */
static inline const char *log_path(const struct job_view *job, bool errors)
{
    return errors && job->error ? job->error : job->output;
}

/* Opens the log for pread(), or returns -1 with `err` set. `*size` is 0 unless it is a regular
 * file. */
int log_open(const struct job_view *job, bool errors, off_t *size, struct error *err);
