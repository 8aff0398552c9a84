/* What `gpulot run` shares with the commands that wait for a lot as it does. */
#pragma once

#include "ui/cli/commands.h"

enum {
    WAIT_FOR_EVER = -1
};

struct run_terms {
    int64_t patience_ms; /* how long to wait for room, or WAIT_FOR_EVER */
    pid_t ends_with;     /* this process's parent, if the run is to end when that does; or 0 */
    bool found_no_lot;   /* set if the command did not start */
};

/* Does what `gpulot run` does with the options and the command of `arguments`, and returns its exit
 * status. */
int run_in_lot(const struct arguments *arguments, struct run_terms *terms, struct error *err);
