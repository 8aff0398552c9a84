/* Tells the keeper that the job uses its GPUs, and keeps a parked job off them.
 *
 * The driver itself blocks the calls of a process whose memory has been moved to the host. Only a
 * process that starts CUDA later has to be held back here. */
#pragma once

#include <stdbool.h>

/* For the start of a hook. Notes the use, and waits for as long as the job is parked. Returns false
 * if its keeper has died, so that it will never have its lot again. The call must then fail. */
bool use_begin(void);

/* Whether the driver's function of that name gives the GPU work, in a job that has --idle. */
bool use_is_tracked(const char *name);
/* For such a function, returns a wrapper that notes each call. Returns NULL for NULL. */
void *use_wrap(void *function);
