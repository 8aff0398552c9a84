/* The standard streams of a step's tasks. Where possible, a task gets srun's own descriptor or the
 * file directly. srun uses pipes only to label lines, and to copy its input to several tasks. */
#pragma once

#include "compat/commands/step.h"
#include "core/script/script.h"

/* Not "srun", because --signal warnings are sent to processes with that name. */
#define INPUT_COPIER_NAME "srun input"

/* A pipe from a task, whose lines are forwarded with the task's rank as a prefix. */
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
    int64_t submitted_ms; /* of the job, or 0 outside a queue */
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

/* Opens the task's stdin, stdout and stderr. The caller closes them, even after a failure. */
bool streams_open(struct streams *streams, int64_t task, int fds[3], struct error *err);
/* Call once all tasks have started. Forks a process to copy standard input, if one is needed. */
void streams_feed(struct streams *streams);
/* Forwards what one task has written. Returns false if there was nothing to read. */
bool streams_relay(const struct streams *streams, struct relay *relay);
/* Forwards any remaining output, then closes everything. */
void streams_free(struct streams *streams);
