/* The standard streams of a step's tasks. A task gets srun's own descriptor or the file itself
 * wherever it can; srun stands in between only to label lines and to copy one input to many. */
#pragma once

#include "compat/commands/step.h"
#include "core/script/script.h"

/* Not "srun", since warnings go to processes of that name. */
#define INPUT_COPIER_NAME "srun input"

/* A pipe from a task, whose lines go on with its rank before them. */
struct relay {
    int from, to;
    int64_t task;
    struct buffer pending;
};

struct opened_file {
    char *name;
    int fd;
};

struct streams {
    const struct slurm_settings *settings;
    const struct job_identity *job;
    const struct step *step;
    bool append;
    bool label;
    struct {
        LIST(struct opened_file);
    } files;
    struct {
        LIST(struct relay);
    } relays;
    struct {
        LIST(int);
    } inputs; /* the pipes that get a copy of srun's standard input */
};

/* Gives the task's three descriptors, which the caller closes, even after a failure. */
bool streams_open(struct streams *streams, int64_t task, int fds[3], struct error *err);
/* Once all tasks have started: forks the process that copies standard input, if one is needed. */
void streams_feed(struct streams *streams);
/* Passes on what one task has written. False if there was nothing. */
bool streams_relay(const struct streams *streams, struct relay *relay);
/* Passes on what is left. */
void streams_free(struct streams *streams);
