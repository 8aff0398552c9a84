/* The asking side of `gpulot exec`: see exec_request.h. */
#pragma once

#include "core/job/outcome.h"
#include "node/keeper/exec_request.h"

/* Has the keeper of a running job of this user start the request's program, and waits for it. The
 * program gets this process's standard streams and its signals. If input and output are a terminal,
 * it gets a terminal of its own, which is copied to and from this one. Returns its exit status, or
 * dies of the signal that ended it. If it did not run, `err` says why. */
int exec_in_job(const struct outcome *job, struct exec_request *request, struct error *err);
