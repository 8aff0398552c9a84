/* The levels of fence and what each breaks: to choose one before a job starts, and to advise
 * after it has failed. Nothing here makes a system call. */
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
    /* For each item, the program for whose sake the level just before it was left out, or NULL. */
    const char *spared[FENCE_LEVEL_COUNT];
    const char *escaping; /* a program whose work a daemon starts, outside the job, or NULL */
};

/* The levels to try, best first, leaving out those that would break a program that the job
 * names. `insisted` is NULL, or the only level that will do. */
struct fence_order fence_order(const enum fence_level *required, bool root,
                               const struct strings *argv, const struct buffer *script);

/* A sentence that names the --fence to try, if the end of a failed job's log looks like the
 * fence's doing; otherwise NULL. `root` is whether root set the fence up. */
const char *fence_remedy(enum fence_level level, bool root, const struct buffer *log_tail);
