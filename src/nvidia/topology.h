/* How the GPUs are connected to each other and to the CPUs. It cannot change, so it is read
 * once. */
#pragma once

#include "nvidia/query.h"

/* Fills in the CPUs near GPU `index`, and its distances to the GPUs that were read before it.
 * Anything that the driver does not report stays unknown. */
void topology_read(struct nvidia *nvidia, struct sample *sample, size_t index);
