/* Other users' `gpulot run`s. Their records are private, so only those that have started are known,
 * and only by what the ledgers and `ps` show to everyone. */
#pragma once

#include "node/keeper/runs.h"

/* "run" if the process is a `gpulot run`, "notebook" if it is that of a Jupyter kernel, or NULL. */
const char *run_kind_of_process(pid_t pid);
/* Fills a zeroed `runs`, in the order of their ids. The GPUs are sampled only if there is one. */
void others_runs_read(struct machine *machine, struct runs *runs);
