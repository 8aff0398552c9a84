/* Work that is done in a child, and given up on if it takes too long. */
#pragma once

#include "base/text.h"

enum {
    ERRAND_HUNG = -1
};

struct timed_child {
    int status;   /* the child's, as a shell has it, or ERRAND_HUNG */
    char *output; /* what it printed on either stream, trimmed */
};

/* `work` returns the child's exit status. */
struct timed_child timed_child_run(int (*work)(void *context), void *context, int64_t patience_ms);
/* For `context`, it takes the argv of a program. */
int timed_child_exec(void *context);
void timed_child_free(struct timed_child *child);
