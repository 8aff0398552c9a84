/* What a keeper is to do when its job is idle. idle.h carries it out. */
#pragma once

#include "node/keeper/running_job.h"

/* Makes `policy` the job's, before it starts or while it runs. */
void idle_set_policy(struct keeper *keeper, struct idle_policy policy);
