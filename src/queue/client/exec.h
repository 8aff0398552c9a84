/* Starts a program inside a running job, for `gpulot exec` and `srun --jobid`. */
#pragma once

#include "node/keeper/exec_request.h"
#include "queue/client/client.h"

/* Finds the one running job or run that `selector` names, and does what exec_in_job() does. It
 * refuses another user's job, even for root. */
int client_exec(struct client *client, const char *selector, struct exec_request *request,
                struct error *err);
