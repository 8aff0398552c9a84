/* The fence levels and the programs that each one breaks. Used to choose a level before a job
 * starts, and to give advice after a job has failed. Nothing here makes a system call. */
#pragma once

#include "base/error.h"
#include "base/text.h"

enum fence_level {
    FENCE_NAMESPACE,   /* /dev/null over the nodes; without root, inside a user namespace */
    FENCE_LANDLOCK,    /* the nodes may not be opened */
    FENCE_ENVIRONMENT, /* the nodes stay; the preloaded library corrects the variable */
};

#define FENCE_LEVEL_COUNT 3

const char *fence_level_name(enum fence_level level);
bool fence_level_parse(const char *text, enum fence_level *level, struct error *err);

struct fence_order {
    enum fence_level items[FENCE_LEVEL_COUNT];
    size_t count; /* at least 1 */
    /* For each item, the program that made us skip the level just before it, or NULL. */
    const char *skipped_for[FENCE_LEVEL_COUNT];
    /* A program such as docker that the job may call through sudo, and so unseen; or NULL. */
    const char *escaping_program;
};

/* The levels to try, best first, without those that would break a program named in `argv` or
 * `script`. If `required` is not NULL, it is the only level returned. */
struct fence_order fence_order(const enum fence_level *required, bool root,
                               const struct strings *argv, const struct buffer *script);

/* If the end of a failed job's log suggests that the fence caused the failure, returns a sentence
 * that says which --fence to try; otherwise NULL. `root` is whether root set the fence up. */
const char *fence_advice(enum fence_level level, bool root, const struct buffer *log_tail);
