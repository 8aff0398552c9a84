/* A job's processes, as its keeper finds and signals them: all the keeper's descendants, but for
 * those that it had before the job. */
#pragma once

#include "node/keeper/running_job.h"

/* Remembers this process's present descendants as not being the job's. Call it before the job
 * starts. */
void job_processes_note_unrelated(struct keeper *keeper);
/* Whether any of the job's processes is left. True if a shortage keeps it from looking. */
bool job_remains(const struct keeper *keeper);

/* Signals the job's processes that are called `name`, or all of them for NULL. Returns false if
 * descriptors or memory ran out, so that some may have been missed: call it again later. */
bool signal_job(const struct keeper *keeper, int signal, const char *name);
/* The same for all of them, after MPS has stopped the work of those that will die of it. */
bool end_job(const struct keeper *keeper, int signal);
/* Signals only the job's first process, unless that has been reaped. */
void signal_child(const struct keeper *keeper, int signal);
/* Whether it is SIGINT, SIGTERM, SIGHUP or SIGQUIT. */
bool is_termination_signal(int signal);
/* Adds the job's processes, parents first. Returns false if descriptors or memory ran out. */
MUST_USE bool job_processes_list(const struct keeper *keeper, struct processes *job);
