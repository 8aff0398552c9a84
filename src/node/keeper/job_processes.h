/* A job's processes, as its keeper finds and signals them: all the keeper's descendants, but for
 * those that it had before the job. */
#pragma once

#include "node/keeper/running_job.h"

/* Call it before the job starts. */
void job_processes_note_unrelated(struct keeper *keeper);
bool job_remains(const struct keeper *keeper);

/* Signals the job's processes that are called `name`, or all of them for NULL. Returns false if
 * descriptors or memory ran out, so that some may have been missed: call it again later. */
bool signal_job(const struct keeper *keeper, int signal, const char *name);
/* The same for all of them, after MPS has stopped the work of those that will die of it. */
bool end_job(const struct keeper *keeper, int signal);
/* To the job's first process. */
void signal_child(const struct keeper *keeper, int signal);
bool is_termination_signal(int signal);
