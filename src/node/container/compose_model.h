/* Rewrites a Compose project, as `compose config --format json` prints it. */
#pragma once

#include <jansson.h>

#include "node/container/grant.h"

/* Makes the service's containers the job's. Returns a note for the job's log, or NULL. */
char *compose_service_rewrite(const struct container_job *job, json_t *service);
