/* How the GPUs are connected to each other and to the CPUs. It is asked once, as it cannot change.
 */
#pragma once

#include "nvidia/query.h"

/* Fills in the CPUs near GPU `index`, and the distances to those that are located already. What
 * the driver will not say stays unknown. */
void topology_read(struct nvidia *nvidia, struct sample *sample, size_t index);
