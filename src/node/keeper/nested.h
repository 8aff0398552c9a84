/* For gpulot commands that run inside one of gpulot's own jobs. */
#pragma once

#include "node/machine/machine.h"

/* Adds this process's environment to `env`, without what any job that it is in has changed. */
void environment_outside_job(struct strings *env);
/* Opens the machine as it is outside any job that this process is in. */
bool machine_open_outside_job(struct machine *machine, struct error *err);

/* Whether this process is in a job of the same home, whose keeper starts things for it. */
static inline bool nested_has_keeper(const struct machine *machine)
{
    return machine->sampler.delegate;
}
/* Asks that keeper to start the sampler, and the daemon if one is wanted. False if it is gone. */
bool nested_call_keeper(void);

/* Narrows the machine to the lot of the job that this process is in. False if it is in none. */
bool machine_narrow_to_job(struct machine *machine);
