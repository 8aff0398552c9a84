/* What a job's process must change in the environment of a program that it starts, so that the
 * program stays in the job. None of it uses malloc or a lock: it runs between vfork and exec. */
#pragma once

#include "cap/environment.h"

struct child {
    char *const *argv; /* NULL for a shell's command line */
    char *const *env;  /* as the caller gave it */
    /* Starts the program with `changes` made to `env`. There are usually none. */
    int (*start)(const struct child *child, const struct env_changes *changes);
};

/* Works out the changes, and returns what `child->start` returns. */
int child_start(const struct child *child);

typedef int start_step(const struct child *child, const struct env_changes *changes, void *scratch);

/* Calls `use` with `size` bytes of temporary memory and returns its result, or -1 with errno if
 * there is no memory. It uses the stack where it can, since a mapping made after vfork would leak
 * into the parent. */
int with_scratch(size_t size, start_step *use, const struct child *child,
                 const struct env_changes *changes);
