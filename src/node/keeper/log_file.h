/* Keeps a job from overwriting the log of another queue's job that has the same id.
 *
 * A log that is named by its job's id is created exclusively. If the name is taken, a number is put
 * after the id: slurm-7.out becomes slurm-7-2.out, and logs/7/out becomes logs/7-2/out. */
#pragma once

#include "base/serialize.h"
#include "core/script/script.h"

/* How a log's path depends on its job. */
struct log_naming {
    int64_t id_end;    /* the offset just after the id in the path; 0 if it has no id */
    int64_t is_shared; /* other tasks of the job's array have the same path */
    char *earlier;     /* the path that the job's last attempt used, or NULL */
};

extern const struct field log_naming_fields[];

/* `path` is the expansion of `pattern` for that job and step, with any directory before it. */
struct log_naming log_naming_of(const char *path, const char *pattern,
                                const struct job_identity *job, int64_t step, int64_t task);

struct log_choice {
    char *path;
    bool is_new; /* the file was created for this job just now */
};

void log_choice_free(struct log_choice *choice);

/* Chooses `path`, or the first numbered form of it that is free, and creates the file and its
 * directory. If `own_since_ms` is not 0, a file of this user's that was written since then is taken
 * to be the job's own. */
bool log_choose(const char *path, const struct log_naming *naming, int64_t own_since_ms,
                struct log_choice *choice, struct error *err);
/* The same for a log that several tasks share. The first of them chooses, and tells the others
 * through the file `note`, which must be on a local disk. */
bool log_choose_shared(const char *path, const struct log_naming *naming, const char *note,
                       struct log_choice *choice, struct error *err);
