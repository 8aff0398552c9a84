/* Answers a question for the queue and for the `gpulot run`s together. The daemon does not
 * know the runs, so their part is answered here, from their records.
 *
 * A list of all jobs includes them, after the queue's. A change applies to them only if they are
 * named. The id of a run that waits or runs always means that run; any other name means runs only
 * if the queue has no such job. */
#pragma once

#include "node/machine/machine.h"
#include "queue/protocol/protocol.h"

enum run_scope {
    NO_RUNS = 0,
    NAMED_RUNS, /* only those that the question names */
    ALL_RUNS
};

struct queue_asker {
    /* Asks the daemon. If none is running and none is started, `err->number` is ESRCH. */
    bool (*ask)(void *context, struct question *question, struct answer *answer, struct error *err);
    void *context;
    bool is_system;       /* it serves all users, so their runs are listed too */
    bool found_no_daemon; /* set if the answer has only runs for that reason */
};

/* Replaces `answer`. If the question names only runs, the daemon is not asked. */
bool ask_with_runs(struct machine *machine, enum run_scope scope, struct queue_asker *daemon,
                   struct question *question, struct answer *answer, struct error *err);
