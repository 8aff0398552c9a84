/* The keeper's side of `gpulot exec`. For each request it forks a process, which starts the program
 * and waits for it. Both are the keeper's descendants, and so are watched and ended as part of the
 * job. */
#pragma once

#include "node/keeper/running_job.h"

/* If the signal carries a request (see exec_request.h), serves it without waiting. With a
 * `refusal`, the asker is told that instead. */
void exec_server_take_signal(struct keeper *keeper, const siginfo_t *info, const char *refusal);
/* Has each terminal that was opened in this way show that the job has this long left. */
void exec_server_warn(const struct keeper *keeper, int64_t seconds_left);
