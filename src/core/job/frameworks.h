/* Frameworks that reserve a fixed fraction of any card, and so would fill an automatic lot. */
#pragma once

#include "core/job/spec.h"

/* Sets the variables that make JAX and TensorFlow allocate on demand, unless they are set
 * already. */
void frameworks_allocate_on_demand(struct strings *env);
/* Whether the job appears to run vLLM without any of its memory options. vLLM has no variable that
 * would make it allocate on demand. */
bool runs_unbounded_vllm(const struct job_spec *spec);
