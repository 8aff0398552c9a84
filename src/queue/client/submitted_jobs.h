/* The jobs that a job has submitted, noted beside its record. They are all that a plain `wait`
 * covers inside it: two jobs that each waited for every job would wait for each other. */
#pragma once

#include "core/job/selector.h"
#include "node/machine/machine.h"

/* Does nothing outside a job. */
void submitted_jobs_note(const struct machine *machine, const struct id_ranges *ids);
/* False outside a job. */
bool submitted_jobs_read(const struct machine *machine, struct id_ranges *ids);
