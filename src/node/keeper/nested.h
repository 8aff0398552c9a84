/* gpulot inside one of its own jobs. */
#pragma once

#include "node/machine/machine.h"

/* Opens the machine as it is outside any job that this process is in. */
bool machine_open_outside_job(struct machine *machine, struct error *err);

/* Whether this process is in a job of the same home, whose keeper starts things for it. */
static inline bool nested_has_keeper(const struct machine *machine)
{
    return machine->sampler.delegate;
}
bool nested_call_keeper(void);

/* Narrows the machine to the lot of the job that this process is in. False if it is in none. */
bool machine_narrow_to_job(struct machine *machine);
