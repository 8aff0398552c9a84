/* Checks the scripts or commands of a batch, and gives each job its key. */
#pragma once

#include "cluster/ssh/plan.h"

/* Set `plan`, with its directory, environment, hosts and options, and leave the rest zero. */
struct job_reader {
    struct spread_plan *plan; /* gets its kinds and its digest */
    struct spread_jobs jobs;
    struct buffer sources;
    struct sbatch_result notes;
    void *seen_keys, *seen_kinds; /* tsearch() trees */
};

/* A script that is named twice is added once. Each task of an array is a job. */
bool job_reader_add_script(struct job_reader *reader, const char *path, struct error *err);
/* Adds the commands in a file, as `submit --from` does. A repeated line is another job. */
bool job_reader_add_commands(struct job_reader *reader, const char *path, struct error *err);
void job_reader_free(struct job_reader *reader);
