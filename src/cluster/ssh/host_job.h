/* On a host: the command that GNU parallel runs for each job. */
#pragma once

#include "cluster/ssh/progress.h"

enum {
    EXIT_JOB_NOT_RUN = 75 /* another host has it, or it was taken back before it began */
};

/* The word that names the job's next attempt: "KEY.N,OFFSET,INDEX,TITLE". It is safe in any shell.
 * The title is only for those who read parallel's log. */
char *host_job_word(const struct job_progress *job);
/* Reads such a word. */
bool host_job_parse(const char *word, struct attempt_entry *attempt, int64_t *offset,
                    int64_t *index);

/* Queues that attempt here, unless any host has it already, and waits for its end. Returns the
 * job's exit status. If this process dies, the job goes on, and host_answer() records its end. */
int host_job_run(const char *run, const char *word, struct error *err);
