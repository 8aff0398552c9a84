/* Tells a job why the driver refused it memory for which its lot had room. */
#pragma once

#include "node/keeper/launch.h"

/* The id of the running job that has this keeper, or 0 if it is not one of this user's. */
int64_t card_full_job_of_keeper(const char *local_dir, pid_t keeper);
/* Writes the explanation to the job's log. */
void card_full_log(const struct launch *launch, const struct card_full *full);
