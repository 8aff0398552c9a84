/* The keeper's part in `gpulot update`: it gives its running job another time limit or a larger
 * lot. See docs/internals/update.md. */
#pragma once

#include "node/keeper/running_job.h"

/* Makes the change that the record's latest request asks for, either all of it or none, and records
 * which. A request that it has dealt with is only answered again. `ran_ms` is how much of its time
 * the job has used. Returns whether the launch now has another time limit. */
bool update_take_request(struct keeper *keeper, int64_t ran_ms, bool is_ending);
